package etcdview

import (
	"slices"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// A row is one member of a member list.
type row struct {
	id      membership.ID
	name    string
	started bool
	peers   []string
	clients []string
	role    membership.Role // zero if the form does not show learners
}

// A memberList is the whole answer to one "member list".
type memberList struct {
	at   place
	hex  bool // from --hex JSON, which may have dropped the learner flag
	rows map[membership.ID]*row
}

func newList(at place) *memberList { return &memberList{at: at, rows: map[membership.ID]*row{}} }

func (v *View) addRow(l *memberList, at place, r row) {
	switch {
	case r.id == 0:
		v.fail(at, "a member has no ID, or the ID 0; %s", runList)
	case l.rows[r.id] != nil:
		v.fail(at, "the member list has the duplicate ID %v; %s", r.id, runList)
	case len(l.rows) == membership.MaxMembers:
		v.fail(at, tooMany)
	}
	r.name = strings.ToValidUTF8(r.name, "\uFFFD")
	r.peers, r.clients = cleanURLs(r.peers), cleanURLs(r.clients)
	l.rows[r.id] = &r
}

const tooMany = "there are over 1,000 members"

func cleanURLs(urls []string) []string {
	var clean []string
	for _, u := range urls {
		if u = strings.TrimRight(strings.TrimSpace(u), "/"); u != "" {
			clean = append(clean, strings.ToValidUTF8(u, "\uFFFD"))
		}
	}
	slices.Sort(clean)
	return slices.Compact(clean)
}

// addList keeps the first list, and checks each later one against it.
func (v *View) addList(l *memberList) {
	v.saw(l.at)
	if len(l.rows) == 0 {
		v.fail(l.at, "the member list is empty; %s", runList)
	}
	first := v.list
	if first == nil {
		v.list = l
		return
	}
	differs := func(id membership.ID, how string) {
		v.fail(l.at, "this member list differs from the one at %v: %v %s; keep only the latest, whole", first.at, id, how)
	}
	for _, id := range sortedKeys(first.rows) {
		if l.rows[id] == nil {
			differs(id, "is missing here")
			return
		}
	}
	for _, id := range sortedKeys(l.rows) {
		switch a, b := first.rows[id], l.rows[id]; {
		case a == nil:
			differs(id, "is missing there")
		case a.role != 0 && b.role != 0 && a.role != b.role:
			differs(id, "has another role")
		case a.started != b.started || a.name != b.name:
			differs(id, "has another name")
		case !slices.Equal(a.peers, b.peers):
			differs(id, "has other peer URLs")
		default:
			a.role = max(a.role, b.role)
			if len(a.clients) == 0 {
				a.clients = b.clients
			}
		}
	}
	first.hex = first.hex || l.hex
}

func roleOf(learner bool) membership.Role {
	if learner {
		return membership.Learner
	}
	return membership.Voter
}

// An event is etcdctl's report of a change that it made.
type event struct {
	at   place
	verb string // added, promoted or removed
}

// stale reports whether a list with the given row, or with none, is from before the event.
func (e event) stale(r *row) bool {
	switch e.verb {
	case "removed":
		return r != nil
	case "promoted":
		return r == nil || r.role == membership.Learner
	}
	return r == nil
}
