package evidence

import (
	"slices"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// findLeader concludes who leads, and whether anybody does.
//
// A voter gives up a leader that it has not heard from for an election timeout.
// A learner never does, so its word counts only if no voter names a leader.
func (w *weighing) findLeader() error {
	var voters, learners []*reply
	for _, m := range w.state.Members {
		answer := w.seen[m.ID].answer
		switch {
		case answer == nil || !w.hasCredibleLeader(answer.status):
		case m.Role.Votes():
			voters = append(voters, answer)
		default:
			learners = append(learners, answer)
		}
	}
	witnesses := voters
	if !slices.ContainsFunc(voters, func(r *reply) bool { return r.status.Leader != 0 }) {
		witnesses = append(witnesses, slices.DeleteFunc(learners, func(r *reply) bool { return !w.mayFollowUnheardVoter(r.status) })...)
	}
	w.led = w.proofPassed || len(witnesses) > 0

	var latest *reply
	for _, r := range witnesses {
		w.term = max(w.term, r.status.Term)
		if r.status.Leader == 0 {
			continue
		}
		if latest != nil && w.areRivals(r, latest) {
			return errorAt(r.at, "there are two leaders in one term: %v here, and %v at %v, so these may be two clusters; %s",
				r.status.ID, latest.status.ID, latest.at, twoClustersRemedy)
		}
		latest = later(r, latest)
	}
	switch {
	case latest != nil && compareIfKnown(latest.status.Term, w.term) < 0:
		// A follower's row shows a later term, and not who leads it.
	case latest != nil:
		w.state.Leader = latest.status.Leader
	case w.log.isLatest && w.log.leader != 0 && !w.led: // or it could help to allow a change
		w.state.Leader = w.log.leader
	case w.list != nil && !w.someoneHasNoLeader():
		w.state.Leader = w.list.Leader
	}
	if w.state.Member(w.state.Leader) == nil {
		w.state.Leader = 0
	}
	return nil
}

// areRivals reports whether two members both say that they lead the same term,
// which cannot last in one cluster. It can show for an instant while leadership
// moves, since a status has the term of the last entry applied.
func (w *weighing) areRivals(a, b *reply) bool {
	bothLead := a.status.Leader == a.status.ID && b.status.Leader == b.status.ID
	justMoved := a.at.Line == 0 && w.proofPassed
	return bothLead && a.status.Term == b.status.Term && !justMoved
}

// hasCredibleLeader reports whether a member has a leader that may really lead.
// When the followers' disks hang, the leader steps down and says so, while they
// go on naming it.
func (w *weighing) hasCredibleLeader(s *Status) bool {
	switch {
	case !s.HasLeader:
		return false
	case s.Leader != 0:
		named := w.seen[s.Leader]
		return named != nil && (named.status() == nil || !named.status().NoLeader)
	}
	// A table does not say whom it means, so any voter that may lead will do.
	return w.state.Incomplete || slices.ContainsFunc(w.state.Members, func(m membership.Member) bool {
		theirs := w.seen[m.ID].status()
		return m.Role.Votes() && m.Started && (theirs == nil || theirs.Leader == m.ID)
	})
}

// mayFollowUnheardVoter reports whether a learner's leader may be a voter that
// was not asked. Of any other voter, better is known.
func (w *weighing) mayFollowUnheardVoter(s *Status) bool {
	return !w.tooFewForALeader() && slices.ContainsFunc(w.state.Members, func(m membership.Member) bool {
		seen := w.seen[m.ID]
		unheard := seen.answer == nil && seen.failure == nil && seen.logged == notLogged
		return m.Role.Votes() && unheard && (s.Leader == 0 || s.Leader == m.ID)
	})
}

// tooFewForALeader reports whether some member has no leader, and the voters
// that may have one are no majority.
func (w *weighing) tooFewForALeader() bool {
	mayHaveOne := func(m membership.Member) bool {
		s := w.seen[m.ID]
		return m.Started && !w.saysNoLeader(m.ID) && s.failure == nil && s.logged != loggedDown
	}
	return !w.state.Incomplete && w.someoneHasNoLeader() && !w.mostVoters(mayHaveOne)
}

// mostVoters reports whether a majority of the voters match.
func (w *weighing) mostVoters(match func(membership.Member) bool) bool {
	voters, matching := 0, 0
	for _, m := range w.state.Members {
		if !m.Role.Votes() {
			continue
		}
		voters++
		if match(m) {
			matching++
		}
	}
	return matching >= quorum.Majority(voters)
}

func (w *weighing) saysNoLeader(id membership.ID) bool {
	s := w.seen[id]
	if s.status() != nil {
		return s.status().NoLeader
	}
	return s.logged == loggedLeaderless
}

func (w *weighing) someoneHasNoLeader() bool {
	return slices.ContainsFunc(w.state.Members, func(m membership.Member) bool { return w.saysNoLeader(m.ID) })
}

// findNoLeader concludes that there is no leader only if too few voters are left
// to have one. A single member that has none may just be cut off from the rest.
func (w *weighing) findNoLeader() {
	if w.led || w.state.Leader != 0 || w.state.Incomplete {
		return
	}
	voters, mayHaveOne, running := 0, 0, false
	for _, m := range w.state.Members {
		if !m.Role.Votes() {
			continue
		}
		voters++
		// A voter whose client port hangs has restarted, and has had no leader since.
		restarted := w.seen[m.ID].running && m.Liveness == membership.Up && w.seen[m.ID].answer == nil
		running = running || restarted
		if m.Presence() != membership.Down && !w.saysNoLeader(m.ID) && !restarted {
			mayHaveOne++
		}
	}
	w.state.NoLeader = (running || w.someoneHasNoLeader()) && mayHaveOne < quorum.Majority(voters)
}
