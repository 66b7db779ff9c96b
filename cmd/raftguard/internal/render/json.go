package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/etcd/advice"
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
	var escaped strings.Builder
	for _, r := range b.String() {
		if r == '\n' || strconv.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, escaped.String())
	return err
}

// JSONWithNotes writes a result with one more key, "notes". A [Document] gets
// none, because its readers refuse a key that they do not know.
func JSONWithNotes(w io.Writer, result Result, notes []string) error {
	if _, isDocument := result.(Document); isDocument {
		return JSON(w, result)
	}
	object, err := result.MarshalJSON()
	if err != nil {
		return err
	}
	flat := []string{}
	for _, note := range notes {
		flat = append(flat, inOneLine.Replace(note))
	}
	list, err := json.Marshal(flat)
	if err != nil {
		return err
	}
	// Joined as text, since a map would lose the order of the result's keys.
	unclosed := bytes.TrimSuffix(bytes.TrimSpace(object), []byte("}"))
	return JSON(w, json.RawMessage(fmt.Sprintf(`%s,"notes":%s}`, unclosed, list)))
}

var inOneLine = strings.NewReplacer("\n"+advice.CommandIndent, " ", "\n", "; ")

// A Document is a result that is JSON either way: a snapshot, or a data directory's report.
type Document struct{ Value any }

// Print writes the document.
func (d Document) Print(t Text) { _ = JSON(t.W, d) }

// MarshalJSON returns the document.
func (d Document) MarshalJSON() ([]byte, error) { return json.Marshal(d.Value) }

// Failure is the result of a run that ends with exit code 2.
type Failure struct{ Err error }

// Print writes nothing, since the error has gone to standard error.
func (Failure) Print(Text) {}

// MarshalJSON returns the keys that docs/command.md lists.
func (f Failure) MarshalJSON() ([]byte, error) {
	input := &etcdview.InputError{}
	errors.As(f.Err, &input)
	return json.Marshal(struct {
		Error    string        `json:"error"`
		Findings []findingJSON `json:"findings"`
	}{f.Err.Error(), findingsOf(input.Findings)})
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
		Quorum: t.Quorum(), Tolerance: c.Tolerance(), Status: c.Status().String(),
	}
	if c.Joint() {
		j.Incoming = tallyOf(quorum.Config{Incoming: c.Incoming, Incomplete: c.Incomplete})
		j.Outgoing = tallyOf(quorum.Config{Incoming: c.Outgoing, Incomplete: c.Incomplete})
	}
	return j
}

// listOf makes an empty list [] in JSON, never null.
func listOf[T any](items []T) []T { return append([]T{}, items...) }
