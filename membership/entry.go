package membership

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

// An entry is a Member as a cluster stores it: with its strings moved to the
// cluster's text. Neither has pointers, which makes building a cluster
// cheaper, and leaves nothing that a caller could alias.
type entry struct {
	ID       ID
	Role     Role
	Started  bool
	Liveness Liveness
	Sync     Sync
	Index    Index
	at       int // where its strings start in the text
}

func (m *entry) presence() Liveness { return presence(m.Started, m.Liveness) }

// pack returns a cluster that has the members, in ID order. For each, the text
// has the number of its peer URLs, then its name, its zone and the URLs, each
// after its length.
func pack(members []Member) *cluster {
	c, size, sorted := allocate(len(members)), 0, true
	for i := range members {
		m, e := &members[i], &c.members[i]
		e.ID, e.Role, e.Started, e.Liveness, e.Sync, e.Index, e.at = m.ID, m.Role, m.Started, m.Liveness, m.Sync, m.Index, i
		size += 3 + len(m.Name) + len(m.Zone) + len(m.PeerURLs)
		for _, url := range m.PeerURLs {
			size += len(url)
		}
		sorted = sorted && (i == 0 || members[i-1].ID < m.ID)
	}
	if !sorted {
		slices.SortFunc(c.members, func(a, b entry) int { return cmp.Compare(a.ID, b.ID) })
	}

	var room [512]byte
	text := slices.Grow(room[:0], size)
	for i := range c.members {
		m := &members[c.members[i].at]
		c.members[i].at = len(text)
		text = binary.AppendUvarint(text, uint64(len(m.PeerURLs)))
		text = appendString(appendString(text, m.Name), m.Zone)
		for _, url := range m.PeerURLs {
			text = appendString(text, url)
		}
	}
	c.text = string(text)
	return c
}

// allocate makes a cluster of the usual sizes in one piece with its entries.
func allocate(members int) *cluster {
	const usual = 7 // the most that etcd recommends
	if members > usual {
		return &cluster{members: make([]entry, members)}
	}
	both := new(struct {
		cluster
		room [usual]entry
	})
	both.members = both.room[:members]
	return &both.cluster
}

func appendString(text []byte, s string) []byte {
	return append(binary.AppendUvarint(text, uint64(len(s))), s...)
}

// A cursor reads what pack wrote.
type cursor string

func (c *cursor) number() int {
	n, size := binary.Uvarint([]byte((*c)[:min(len(*c), binary.MaxVarintLen64)]))
	*c = (*c)[size:]
	return int(n)
}

func (c *cursor) string() string {
	n := c.number()
	s := (*c)[:n]
	*c = (*c)[n:]
	return string(s)
}

// strings returns m's name and zone, and a cursor at the first of its URLs.
func (c *cluster) strings(m *entry) (name, zone string, urls int, rest cursor) {
	rest = cursor(c.text[m.at:])
	urls = rest.number()
	name = rest.string()
	zone = rest.string()
	return name, zone, urls, rest
}

func (c *cluster) member(m *entry) Member {
	out := Member{ID: m.ID, Role: m.Role, Started: m.Started, Liveness: m.Liveness, Sync: m.Sync, Index: m.Index}
	name, zone, urls, rest := c.strings(m)
	for range urls {
		out.PeerURLs = append(out.PeerURLs, rest.string())
	}
	out.Name, out.Zone = name, zone
	return out
}

// hasURL reports whether m has one of the given URLs, without allocating.
func (c *cluster) hasURL(m *entry, among []string) bool {
	_, _, urls, rest := c.strings(m)
	for range urls {
		if containsURL(among, rest.string()) {
			return true
		}
	}
	return false
}

// containsURL ignores case and a final slash, which do not make another address.
func containsURL(urls []string, url string) bool {
	for _, u := range urls {
		if strings.EqualFold(strings.TrimSuffix(u, "/"), strings.TrimSuffix(url, "/")) {
			return true
		}
	}
	return false
}
