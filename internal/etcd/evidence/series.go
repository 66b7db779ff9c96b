package evidence

import (
	"cmp"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// An endpoint is a client URL, in the form in which two are compared.
type endpoint struct {
	scheme string // empty if it was given without one
	host   string // with the port, if it was given
}

func endpointOf(url string) endpoint {
	url = strings.ToLower(strings.TrimRight(url, "/"))
	scheme, host, found := strings.Cut(url, "://")
	if !found {
		scheme, host = "", url
	}
	if port, isLocal := strings.CutPrefix(host, "localhost:"); isLocal {
		host = "127.0.0.1:" + port
	}
	return endpoint{scheme: scheme, host: host}
}

// A target is what a reply is about. Either field may be zero.
type target struct {
	endpoint endpoint
	id       membership.ID
}

func targetOf(url string, id membership.ID) target { return target{endpoint: endpointOf(url), id: id} }

// A reply is what came of one call: a status, a failure or a proof.
type reply struct {
	at     Place
	order  int // its place in the input
	target target
	run    *run

	status  *Status // nil unless it is one
	cause   Cause
	outcome Outcome
}

// A position is how far a member had come. It only grows, so it tells which of
// two statuses of one member is the later.
type position struct{ term, index uint64 }

func (s *Status) position() position {
	index, _ := s.Index.Value()
	return position{term: s.Term, index: index}
}

// compare leaves out a term or an index that either side lacks.
func (p position) compare(other position) int {
	return cmp.Or(compareIfKnown(p.term, other.term), compareIfKnown(p.index, other.index))
}

func compareIfKnown(a, b uint64) int {
	if a == 0 || b == 0 {
		return 0
	}
	return cmp.Compare(a, b)
}

// A run is the replies that one command printed. A transcript may hold several,
// from before and after a failure.
type run struct {
	start     int // the order of its first reply
	targets   map[target]bool
	endpoints map[endpoint]bool
	positions map[membership.ID]position
	rowOrder  map[membership.ID]int
	timedOut  bool // one of its calls did
	// inherited are failures that came between the last run's rows and this one's.
	// etcdctl prints failures first, and tools that capture it often print them
	// last, so they may belong to either.
	inherited []target
}

func newRun(start int) *run {
	return &run{
		start: start, targets: map[target]bool{}, endpoints: map[endpoint]bool{},
		positions: map[membership.ID]position{}, rowOrder: map[membership.ID]int{},
	}
}

// repeats reports whether the run has had the target's reply already. Members
// that answer at one endpoint under different IDs are no repeat: that is a loop
// over hosts, each asking 127.0.0.1.
func (r *run) repeats(t target) bool {
	failedHere := r.targets[target{endpoint: t.endpoint}]
	return r.targets[t] || failedHere || t.id == 0 && r.endpoints[t.endpoint]
}

// compare orders two runs by the members that answered in both. It is zero if
// they do not tell, or disagree.
func (r *run) compare(other *run) int {
	ahead, behind := false, false
	for id, mine := range r.positions {
		order := mine.compare(other.positions[id])
		ahead = ahead || order > 0
		behind = behind || order < 0
	}
	switch {
	case ahead && !behind:
		return 1
	case behind && !ahead:
		return -1
	}
	return 0
}

// after reports whether r is of a later moment than other, which may be nil:
// by term, then index, then place in the input.
func (r *reply) after(other *reply) bool {
	if other == nil {
		return true
	}
	byPosition := 0
	switch {
	case r.status != nil && other.status != nil:
		byPosition = r.status.position().compare(other.status.position())
	case r.run != other.run:
		byPosition = r.run.compare(other.run)
	}
	return cmp.Or(byPosition, cmp.Compare(r.order, other.order)) > 0
}

// A series is the replies to one kind of call.
type series struct {
	latest   map[target]*reply
	current  *run
	trailing []target // the failures since the current run's last row
	// handedIn holds what a program added. That is no command's output, so asking
	// one member again says nothing of the others.
	handedIn *run
	// askedAgainAt holds the endpoints at which one member has answered twice.
	askedAgainAt map[endpoint]bool
	// wentBack is the last status that was behind an earlier one of its member.
	wentBack *reply
	// recent holds the last replies that were read, replaced or not, oldest first.
	recent []*reply
}

// maxRecent is enough for a few tours of the largest cluster.
const maxRecent = 4 * membership.MaxMembers

func (s *series) add(r *reply) {
	if s.latest == nil {
		s.latest = map[target]*reply{}
		s.handedIn = newRun(0)
		s.askedAgainAt = map[endpoint]bool{}
	}
	r.run = s.runFor(r)
	r.run.targets[r.target] = true
	r.run.endpoints[r.target.endpoint] = true
	r.run.timedOut = r.run.timedOut || r.cause == Silent
	switch {
	case r.status != nil:
		r.run.positions[r.status.ID] = r.status.position()
		r.run.rowOrder[r.status.ID] = r.order
		s.trailing = nil
	case r.run != s.handedIn && len(r.run.positions) > 0:
		s.trailing = append(s.trailing, r.target)
	}

	if r.at.Line > 0 {
		s.recent = append(s.recent[max(len(s.recent)-maxRecent, 0):], r)
	}
	old := s.latest[r.target]
	if old != nil && old.status != nil && r.status != nil {
		s.askedAgainAt[r.target.endpoint] = true
		if !r.after(old) {
			s.wentBack = r
			return
		}
		r.status.fillIn(old.status)
	}
	s.latest[r.target] = r
}

func (s *series) runFor(r *reply) *run {
	if r.at.Line == 0 {
		return s.handedIn
	}
	if s.current == nil || s.current.repeats(r.target) {
		s.current = newRun(r.order)
		s.current.inherited = s.trailing
		s.trailing = nil
	}
	return s.current
}

// fillIn takes from an earlier status, in another form, what this form lacks.
func (s *Status) fillIn(earlier *Status) {
	s.Version = cmp.Or(s.Version, earlier.Version)
	s.Role = cmp.Or(s.Role, earlier.Role)
	// A term has one leader. A table shows that a follower has it, and not who it is.
	if s.HasLeader && s.Term == earlier.Term && earlier.Leader != s.ID {
		s.Leader = cmp.Or(s.Leader, earlier.Leader)
	}
}
