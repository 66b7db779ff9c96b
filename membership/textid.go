package membership

import (
	"hash/fnv"
	"strings"
	"unicode/utf8"
)

// IDOf returns the ID that stands for a text ID, in a raft group that identifies
// its members by text. It is the same in every release.
//
// A member whose Name gives its ID in this way has a text ID:
//
//	Member{ID: IDOf("node-a"), Name: "node-a", Role: Voter}
//
// Messages then say node-a, and JSON says "text:node-a", in place of the number.
// A change gets the text from its cluster, or else from [Change.WithName].
func IDOf(text string) ID {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text)) // a hash never fails
	return ID(hash.Sum64())
}

// isTextOf reports whether name is the text ID for which id stands.
func isTextOf(id ID, name string) bool { return name != "" && IDOf(name) == id }

// textPrefix keeps a text ID such as "a1" or "none" from being read as something else.
const textPrefix = "text:"

// A label is an ID together with its text, if it has one. It is how JSON refers
// to a member.
type label struct {
	id   ID
	text string
}

// labelOf returns the label of a member that has the given name.
func labelOf(id ID, name string) label {
	// JSON would alter bytes that are not UTF-8, and with them the ID.
	if isTextOf(id, name) && utf8.ValidString(name) {
		return label{id, name}
	}
	return label{id: id}
}

// label returns the label of a member, of a former member or of a stranger.
func (c *cluster) label(id ID) label {
	if m := c.Member(id); m != nil {
		return labelOf(id, m.Name)
	}
	for _, name := range c.RemovedTextIDs {
		if isTextOf(id, name) {
			return labelOf(id, name)
		}
	}
	return label{id: id}
}

// withTextIDs returns the change with the text ID of each member that has one.
func (ch Change) withTextIDs(find func(ID) label) Change {
	d := *ch.detail()
	if text := find(ch.id).text; text != "" && d.name == "" {
		return ch.WithName(text)
	}
	if d.parts == nil {
		return ch
	}
	d.parts = ch.Parts()
	for i, part := range d.parts {
		d.parts[i] = part.withTextIDs(find)
	}
	return Change{more: &d}
}

func idsOf(labels []label) []ID {
	var ids []ID
	for _, l := range labels {
		ids = append(ids, l.id)
	}
	return ids
}

// orNil is for a JSON key that is left out if there is no member.
func (l label) orNil() *label {
	if l.id == 0 {
		return nil
	}
	return &l
}

func (l label) String() string {
	if l.text != "" {
		return textPrefix + l.text
	}
	return l.id.String()
}

func (l label) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

func (l *label) UnmarshalText(data []byte) error {
	if text, found := strings.CutPrefix(string(data), textPrefix); found && text != "" {
		*l = label{IDOf(text), text}
		return nil
	}
	*l = label{}
	return l.id.UnmarshalText(data)
}
