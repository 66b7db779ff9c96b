package evidence

import (
	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/internal/catchup"
	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/membership"
)

// findLiveness concludes of each member whether it takes part in raft.
func (w *weighing) findLiveness() {
	head, _ := catchup.Head(&w.state)
	var stuck []membership.ID
	for i := range w.state.Members {
		m := &w.state.Members[i]
		s := w.seen[m.ID]
		switch {
		case s.passed() && !w.isDeposed(m.ID) && !w.hasWorsenedSinceProof(m, head):
			m.Liveness = membership.Up
			m.Unconfirmed = s.outcome() == PassedWeakly
		case s.answer != nil:
			w.weighAnswer(m, head)
		default:
			m.Liveness = w.weighSilence(m)
		}
		if w.isStuck(m) {
			m.Stuck = true
			stuck = append(stuck, m.ID)
		}
	}
	for _, id := range stuck {
		w.find(diagnose.MemberStuck, []membership.ID{id},
			w.name(id)+" answers, but a read through raft failed there and passed elsewhere, so it cannot be counted on",
			"look at its disk, its log and its link to the leader; restart it, or remove it; until then stop or remove no other voter")
	}
}

// isDeposed reports whether a member says that it leads, and another does so in
// a later term. If its proof passed too, it may lead a cluster of its own.
func (w *weighing) isDeposed(id membership.ID) bool {
	s := w.seen[id].status()
	return s != nil && s.Leader == id && w.state.Leader != 0 && w.state.Leader != id
}

// hasWorsenedSinceProof reports whether a status from after the member's proof
// has something against it.
func (w *weighing) hasWorsenedSinceProof(m *membership.Member, head uint64) bool {
	s := w.seen[m.ID]
	if s.answer == nil || s.answer.order < s.proof.order {
		return false
	}
	status := s.status()
	index, hasIndex := m.Index.Value()
	return status.UnknownError || w.followsAnother(status) || status.HasLeader && !w.hasCredibleLeader(status) ||
		m.Role.Votes() && hasIndex && w.isFarBehind(m, index, head)
}

func (w *weighing) proofFailed(m *membership.Member) bool {
	outcome := w.seen[m.ID].outcome()
	learnersWould := outcome == FailedUnlessLearner || outcome == RefusedAsLearner
	return outcome == Failed || learnersWould && m.Role != membership.Learner
}

func (w *weighing) isStuck(m *membership.Member) bool {
	return w.seen[m.ID].answer != nil && m.Liveness == membership.LivenessUnknown && w.proofFailed(m) && w.proofPassed
}

// weighAnswer is for a member that gave a status and has no proof. A status is
// its opinion of itself, so anything against it leaves its liveness unknown.
func (w *weighing) weighAnswer(m *membership.Member, head uint64) {
	s := w.seen[m.ID].status()
	index, hasIndex := m.Index.Value()
	switch {
	case s.NoLeader && w.led:
		m.Liveness = membership.Down
		w.note("%v runs, but has no leader while others have one: it is cut off, and counts as down", *m)
	case s.NoLeader:
		m.Liveness = membership.Up // it campaigns, so it would vote
	case s.UnknownError:
		w.note("%v: %v reports an error that is not known here, so its liveness is unknown", s.At, *m)
	case !w.led && m.Role == membership.Learner && w.tooFewForALeader():
		m.Liveness = membership.Up // it names its last leader for good, and is no worse for that
	case s.HasLeader && !w.hasCredibleLeader(s):
		w.note("%v has a leader by its own word, but no member leads, so its liveness is unknown", *m)
	case w.followsAnother(s):
		w.note("%v is in an earlier term than others, or follows another leader: it may be cut off, so its liveness is unknown", *m)
	case w.proofFailed(m) && w.proofPassed: // it is stuck, which gets a finding
	case w.proofFailed(m) && (s.HasLeader || !w.someoneHasNoLeader()):
		w.note("%v answers, but no read through raft passed, there or elsewhere, so its liveness is unknown", *m)
	case m.Role.Votes() && w.led && hasIndex && w.isFarBehind(m, index, head):
		w.note("%v is %d entries behind, and may not be taking any, so its liveness is unknown; to settle it, add the output of: %s",
			*m, catchup.Lag(index, head), w.tools.Command(advice.Prove))
	default:
		m.Liveness = membership.Up
		m.Unconfirmed = true
	}
}

// isFarBehind reports whether a member lags too much to be counted on without proof.
//
// etcdctl asks one member after another, and waits 5 s for one that is dead. A
// row from before such a wait is 5 s older than the leader's after it. On a young
// cluster that alone is over 10% of the log, so only the bound in entries applies.
func (w *weighing) isFarBehind(m *membership.Member, index, head uint64) bool {
	bounds := w.bounds
	own := w.seen[m.ID].answer
	if leader, sameRun := own.run.positions[w.state.Leader]; sameRun && own.at.Line > 0 {
		head = leader.index // of the same moment, where the input has several
		if own.run.timedOut && own.run.rowOrder[m.ID] < own.run.rowOrder[w.state.Leader] {
			bounds.MinPercent = 1
		}
	}
	return bounds.FarBehind(index, head)
}

// followsAnother reports whether a status is of an earlier leadership than the
// one that was concluded.
func (w *weighing) followsAnother(s *Status) bool {
	if s.Leader != 0 && w.state.Leader != 0 && w.led {
		return s.Leader != w.state.Leader
	}
	return compareIfKnown(s.Term, w.term) < 0
}

// weighSilence is for a member that gave no status.
func (w *weighing) weighSilence(m *membership.Member) membership.Liveness {
	s := w.seen[m.ID]
	alive := s.running || s.logged == loggedUp || s.logged == loggedLeaderless
	switch {
	case s.running && w.led:
		w.note("%v answers on its peer port and not on its client port, so its liveness is unknown", *m)
		return membership.LivenessUnknown
	case alive && w.led:
		w.note("the log shows that %v was up, which does not show that it is now", *m)
		return membership.LivenessUnknown
	case s.running && !w.someoneHasNoLeader() && w.mostVotersRun():
		// They may as well have a leader, and client ports that we cannot reach.
		w.note("%v answers on its peer port alone, and nothing shows whether there is a leader, so its liveness is unknown", *m)
		return membership.LivenessUnknown
	case alive:
		return membership.Up
	case s.failure != nil, s.logged == loggedDown:
		return membership.Down
	}
	return membership.LivenessUnknown
}

func (w *weighing) mostVotersRun() bool {
	return w.mostVoters(func(m membership.Member) bool { return w.seen[m.ID].running || w.seen[m.ID].answer != nil })
}
