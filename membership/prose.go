package membership

import (
	"fmt"
	"strings"

	"github.com/raftguard/raftguard/internal/text"
	"github.com/raftguard/raftguard/quorum"
)

// Describe names members for a message: "a (1), b (2) and c (3)". It is safe
// to print, and ends a long list with a count.
func (c Cluster) Describe(ids ...ID) string { return c.get().describe(ids...) }

func (c *cluster) describe(ids ...ID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = Member{ID: id, Name: c.label(id).text}.String()
		if m := c.Member(id); m != nil {
			names[i] = m.String()
		}
	}
	return text.List(names)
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

// numbers returns, for instance, "3 voters, quorum 2, 1 up, 1 unknown".
func numbers(c quorum.Config) string {
	half := func(t quorum.Tally) string {
		s := fmt.Sprintf("%s, quorum %d, %d up", text.Plural(t.Voters(), "voter"), t.Quorum(), t.Up)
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
