package membership

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/raftguard/raftguard/quorum"
)

// Describe names members for a message: "a (1), b (2) and c (3)". It is safe
// to print, and ends a long list with a count.
func (c Cluster) Describe(ids ...ID) string { return c.get().describe(ids...) }

func (c *cluster) describe(ids ...ID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.String()
		if m := c.Member(id); m != nil {
			names[i] = m.String()
		}
	}
	return list(names)
}

// are returns a sentence such as "a (1) and b (2) are down.", or "" for no members.
func (c *cluster) are(ids []ID, what string) string {
	switch len(ids) {
	case 0:
		return ""
	case 1:
		return c.describe(ids...) + " is " + what + "."
	}
	return c.describe(ids...) + " are " + what + "."
}

// list returns "a, b and c". It ends a long list with a count.
func list(items []string) string {
	const maxItems = 7
	if len(items) > maxItems {
		shown := items[:maxItems-1]
		more := strconv.Itoa(len(items)-len(shown)) + " more"
		items = append(slices.Clone(shown), more)
	}
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}

// sentences joins the parts that are not empty.
func sentences(parts ...string) string {
	var kept []string
	for _, p := range parts {
		if p != "" {
			kept = append(kept, p)
		}
	}
	return strings.Join(kept, " ")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// numbers returns, for instance, "3 voters, quorum 2, 1 up, 1 unknown".
func numbers(c quorum.Config) string {
	half := func(t quorum.Tally) string {
		s := fmt.Sprintf("%s, quorum %d, %d up", plural(t.Voters(), "voter"), t.Quorum(), t.Up)
		if t.Unknown > 0 {
			s += fmt.Sprintf(", %d unknown", t.Unknown)
		}
		return s
	}
	if c.Joint() {
		return "an old half of " + half(c.Outgoing) + ", and a new half of " + half(c.Incoming)
	}
	return half(c.Incoming)
}

// printable escapes whatever a terminal might act on.
func printable(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r != utf8.RuneError && strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}
