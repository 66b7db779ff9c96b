package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf16"

	"github.com/raftguard/raftguard/quorum"
)

// JSON writes v, indented. encoding/json lets through some characters that
// terminals act on, so those are escaped too.
func JSON(w io.Writer, v any) error {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(v); err != nil {
		return err
	}
	_, err := io.WriteString(w, escape(b.String(), func(r rune) (escaped string) {
		if r == '\n' {
			return "\n"
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}))
	return err
}

// tallyJSON is a configuration's weaker half, with both halves if it is joint.
type tallyJSON struct {
	Voters    int        `json:"voters"`
	Up        int        `json:"up"`
	Down      int        `json:"down"`
	Unknown   int        `json:"unknown"`
	Quorum    int        `json:"quorum"`
	Tolerance int        `json:"tolerance"`
	Status    string     `json:"status"`
	Incoming  *tallyJSON `json:"incoming,omitempty"`
	Outgoing  *tallyJSON `json:"outgoing,omitempty"`
}

func tallyOf(c quorum.Config) *tallyJSON {
	t := c.Weakest()
	j := &tallyJSON{
		Voters: t.Voters(), Up: t.Up, Down: t.Down, Unknown: t.Unknown,
		Quorum: t.Quorum(), Tolerance: t.Tolerance(), Status: c.Status().String(),
	}
	if c.Joint() {
		j.Incoming, j.Outgoing = tallyOf(quorum.Config{Incoming: c.Incoming}), tallyOf(quorum.Config{Incoming: c.Outgoing})
	}
	return j
}

// listOf makes an empty list [] in JSON, never null.
func listOf[T any](items []T) []T { return append([]T{}, items...) }
