package membership

import (
	"cmp"
	"slices"
	"strings"
)

// An entry is a Member as a cluster stores it. The usual member, with one peer
// URL and no zone, needs no allocation of its own, and shares no slice with the
// caller.
type entry struct {
	ID       ID
	Role     Role
	Started  bool
	Liveness Liveness
	Sync     Sync
	Index    Index
	Name     string
	url      string // the one peer URL, unless rare is set
	rare     *rareEntry
}

type rareEntry struct {
	zone string
	urls []string
}

// entriesOf returns the members in ID order.
func entriesOf(members []Member) []entry {
	entries, sorted := make([]entry, len(members)), true
	for i := range members {
		m, e := &members[i], &entries[i]
		e.ID, e.Role, e.Started, e.Liveness, e.Sync, e.Index, e.Name = m.ID, m.Role, m.Started, m.Liveness, m.Sync, m.Index, m.Name
		switch {
		case m.Zone == "" && len(m.PeerURLs) == 0:
		case m.Zone == "" && len(m.PeerURLs) == 1 && m.PeerURLs[0] != "":
			e.url = m.PeerURLs[0]
		default:
			e.rare = &rareEntry{zone: m.Zone, urls: append([]string(nil), m.PeerURLs...)}
		}
		sorted = sorted && (i == 0 || members[i-1].ID < m.ID)
	}
	if !sorted {
		slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.ID, b.ID) })
	}
	return entries
}

func (e *entry) member() Member {
	m := Member{ID: e.ID, Name: e.Name, Role: e.Role, Started: e.Started, Liveness: e.Liveness, Sync: e.Sync, Index: e.Index}
	if e.rare != nil {
		m.Zone, m.PeerURLs = e.rare.zone, slices.Clone(e.rare.urls)
	} else if e.url != "" {
		m.PeerURLs = []string{e.url}
	}
	return m
}

func (e *entry) presence() Liveness { return presence(e.Started, e.Liveness) }

func (e *entry) hasURL(among []string) bool {
	if e.rare != nil {
		return shareURL(e.rare.urls, among)
	}
	return e.url != "" && shareURL([]string{e.url}, among)
}

// shareURL ignores case and a final slash, which do not make another address.
func shareURL(as, bs []string) bool {
	for _, a := range as {
		for _, b := range bs {
			if strings.EqualFold(strings.TrimSuffix(a, "/"), strings.TrimSuffix(b, "/")) {
				return true
			}
		}
	}
	return false
}
