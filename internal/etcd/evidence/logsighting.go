package evidence

import (
	"cmp"
	"slices"

	"github.com/raftguard/raftguard/membership"
)

// The rules here join who the logs say is up to the other facts.

// A loggedState is what the logs say of a member.
type loggedState uint8

const (
	notLogged loggedState = iota
	loggedUp
	loggedLeaderless // up, and its own log shows no leader
	loggedDown
	loggedInDoubt // its link broke, and nothing says why
	loggedUndated // in trouble, in a log that may be older than its status
)

// logIsLatest compares the logs with the statuses and proofs: by term, then
// index, then place in the input. etcdctl prints no time.
func (w *weighing) logIsLatest() bool {
	var logged, asked position
	lastLogged, lastAsked := 0, 0
	for _, v := range w.log.views {
		logged.term = max(logged.term, v.logTerm)
		if v.end != nil {
			logged.index = max(logged.index, v.end.index)
		}
		lastLogged = max(lastLogged, v.last.order)
	}
	for _, r := range w.facts.statuses.latest {
		if r.status != nil && r.status.HasLeader {
			asked.term = max(asked.term, r.status.Term)
			asked.index = max(asked.index, r.status.position().index)
			lastAsked = max(lastAsked, r.order)
		}
	}
	for _, r := range w.facts.proofs.latest {
		if r.outcome == Passed {
			lastAsked = max(lastAsked, r.order)
		}
	}
	return cmp.Or(logged.compare(asked), cmp.Compare(lastLogged, lastAsked)) > 0
}

// addLogSightings adds the logs' word on each member. If they are the later, their
// bad news outdates a status or a proof. Their good news never replaces one.
func (w *weighing) addLogSightings() {
	if len(w.log.views) == 0 {
		return
	}
	if !w.log.isLatest {
		w.note("the log is older than the statuses or health checks, so it says nothing of who is up")
		return
	}
	if w.facts.showsALeader() && (w.log.showsNoTerm() || w.facts.showsNoTerm()) {
		w.doubtByLog()
		return
	}
	leaderLost := false
	for _, m := range w.state.Members {
		s := w.seen[m.ID]
		s.logged = w.loggedState(m.ID)
		leaderLost = leaderLost || s.logged == loggedLeaderless && m.Role.Votes() && w.log.leader == 0
	}
	for _, m := range w.state.Members {
		s := w.seen[m.ID]
		lookedWell := s.passed() || s.status() != nil && !s.status().NoLeader
		if lookedWell && (leaderLost || s.logged == loggedDown || s.logged == loggedInDoubt) {
			w.note("the log is later than the status or health check of %v, and shows trouble, so that is set aside", m)
			s.answer = nil
			s.proof = nil
		}
	}
	w.proofPassed = w.proofPassed && !leaderLost
}

// showsNoTerm reports whether nothing but their place dates the logs. That is so
// for a log of warnings alone, which has an outage and not the recovery from it.
func (l *logSummary) showsNoTerm() bool {
	return !slices.ContainsFunc(l.views, func(v *logView) bool { return v.term > 0 || v.logTerm > 0 })
}

// showsNoTerm reports whether nothing but their place dates the answers that show
// a leader. That is so for health checks alone.
func (s *Set) showsNoTerm() bool {
	return !slices.ContainsFunc(s.statuses.inOrder(), func(r *reply) bool {
		return r.status != nil && r.status.HasLeader && r.status.Term > 0
	})
}

// showsALeader reports whether a proof passed, or a member that may vote has a leader.
func (s *Set) showsALeader() bool {
	return slices.ContainsFunc(slices.Concat(s.statuses.inOrder(), s.proofs.inOrder()), func(r *reply) bool {
		return r.outcome == Passed || r.status != nil && r.status.HasLeader && r.status.Role != membership.Learner
	})
}

// doubtByLog lets a log that may be the older put members in doubt, and no more.
func (w *weighing) doubtByLog() {
	for _, m := range w.state.Members {
		state := w.loggedState(m.ID)
		if state != notLogged && state != loggedUp {
			state = loggedUndated
		}
		w.seen[m.ID].logged = state
	}
}

func (w *weighing) loggedState(id membership.ID) loggedState {
	switch w.log.latest[id].state {
	case peerAlive:
		if own := w.log.ownView(id); own != nil && own.leaderless {
			return loggedLeaderless
		}
		return loggedUp
	case peerRefuses:
		return loggedDown
	case peerSilent:
		if w.silentMayBeQuorum() {
			w.note("the log shows no answer from %s, but enough voters are silent to be a quorum of their own, so it may be the writer that is cut off", w.name(id))
			return loggedInDoubt
		}
		return loggedDown
	case peerInactive, peerInOtherCluster:
		return loggedInDoubt
	case peerUnseen:
	}
	return notLogged
}

// silentMayBeQuorum reports whether the voters that time out could be well, on
// the other side of a partition. A refused connection, in contrast, is an answer
// from the member's own host.
func (w *weighing) silentMayBeQuorum() bool {
	isSilent := func(m membership.Member) bool { return w.log.latest[m.ID].state == peerSilent }
	return w.state.Incomplete || w.mostVoters(isSilent)
}
