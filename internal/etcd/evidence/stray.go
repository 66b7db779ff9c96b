package evidence

import (
	"cmp"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/membership"
)

// The rules here are for calls that failed at an endpoint that is not one
// member's, such as a DNS name, or 127.0.0.1 on each host in turn.

// doubtAfterStrayFailure lets such failures pass if enough members are known to
// be unwell anyway. If not, one of those that looked well has failed, and nothing
// says which.
func (w *weighing) doubtAfterStrayFailure(d directory, calls *series) {
	strays := w.strayFailures(d, calls)
	if len(strays) == 0 {
		return
	}
	last := strays[len(strays)-1]
	heardInRun := d.ownersIn(last.run)
	w.noteStranger(d, last, heardInRun)
	mayBeLearners := last.outcome == FailedUnlessLearner && w.everyVoterMayHavePassed(d, last)
	unwell := 0
	for _, m := range w.state.Members {
		failsAnyway := m.Liveness != membership.Up || mayBeLearners && m.Role == membership.Learner
		if failsAnyway && !heardInRun[m.ID] {
			unwell++
		}
	}
	// On a second tour of the hosts, the failure may be of one that answered on the first.
	secondTour := calls.askedAgainAt[last.target.endpoint]
	if len(strays) <= unwell && !secondTour || w.state.Incomplete {
		return
	}
	for i := range w.state.Members {
		m := &w.state.Members[i]
		if !heardInRun[m.ID] {
			w.doubt(m, w.reachOf(last, m.ID), last.at.String()+": a call failed, and nothing says which member it went to")
		}
	}
}

// noteStranger is for a failure that no listed member can be behind, since all
// were heard elsewhere. Most often that is a removed member's endpoint, left in
// --endpoints, so the list stands. But a list whose first row has scrolled away
// looks the same, and only the user can tell.
func (w *weighing) noteStranger(d directory, failure *reply, heard map[membership.ID]bool) {
	allHeard := !slices.ContainsFunc(w.state.Members, func(m membership.Member) bool { return !heard[m.ID] })
	e := failure.target.endpoint
	if allHeard && !w.state.Incomplete && e.host != "" && len(d[e]) == 0 {
		w.note("%v: this endpoint failed, and is taken to be no member's; if it is one's, the list lacks that member and this answer "+
			"does not hold, so ask again with the output of: %s", failure.at, w.tools.Command(advice.ListWithSource))
	}
}

func (r *reply) failed() bool {
	return r.cause != Unexplained || r.outcome == Failed || r.outcome == FailedUnlessLearner || r.outcome == NotListening
}

// strayFailures returns them in the order of the input.
//
// At most endpoints a later reply replaces a failure. At 127.0.0.1 the later one
// may be the next host's, so a failure stands until every member can have been
// asked again.
func (w *weighing) strayFailures(d directory, calls *series) []*reply {
	strays := slices.DeleteFunc(calls.inOrder(), func(r *reply) bool {
		return !r.failed() || r.at.Line == 0 || d.owner(r.target) != 0
	})
	if !w.led {
		return strays // every health check fails then, however often it is tried
	}
	listed := ownersOf(w.rows)
	repliesSince := map[endpoint]int{}
	for _, r := range slices.Backward(calls.recent) {
		e := r.target.endpoint
		isShared := len(listed[e]) > 1 || len(listed[e]) == 0 && strings.HasPrefix(e.host, "127.0.0.1:")
		isReplaced := calls.latest[r.target] != r
		if r.failed() && isShared && isReplaced && repliesSince[e] < len(w.state.Members) {
			strays = append(strays, r)
		}
		repliesSince[e]++
	}
	slices.SortFunc(strays, func(a, b *reply) int { return cmp.Compare(a.order, b.order) })
	return strays
}

// everyVoterMayHavePassed reports whether enough health checks passed beside a
// failed one to leave that to a learner, whose check can only time out on etcd 3.4.
func (w *weighing) everyVoterMayHavePassed(d directory, failure *reply) bool {
	wanted := 0
	for _, m := range w.state.Members {
		if m.Role.Votes() && m.Liveness == membership.Up {
			wanted++
		}
	}
	passed := 0
	for _, r := range w.facts.proofs.recent {
		if r.outcome == Passed && (r.run == failure.run || d.owner(r.target) == 0) {
			passed++
		}
	}
	return passed >= wanted
}

// reachOf returns the place in the input up to which a failure outweighs a
// member's good news. A loop may check health first and status second, and a
// member whose disk hangs fails the one and gives the other.
func (w *weighing) reachOf(failure *reply, id membership.ID) int {
	s := w.seen[id]
	isHealthCheck := failure.outcome != NotTried
	provedSince := s.passed() && s.proof.order > failure.order
	if isHealthCheck && !provedSince && s.answer != nil && s.answer.target.endpoint == failure.target.endpoint {
		return w.facts.added
	}
	return failure.order
}
