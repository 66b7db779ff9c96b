package etcdrules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/raftguard/raftguard/internal/etcd/release"
	"github.com/raftguard/raftguard/internal/peerurl"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// A request is what etcd's checks read, apart from the facts of a [world].
//
// Each method that answers one lists etcd's checks in the order in which the
// server makes them, so the first case that applies is the answer. The cases
// after "does it commit" are those that etcd makes when it applies the entry.
type request struct {
	Policy
	state       membership.State
	counts      membership.Counts
	change      membership.Change
	target      membership.Member // zero if the ID is no member's
	justStarted []membership.ID   // members whose links are too new to count
}

func accept() Prediction          { return Prediction{Answer: Accepts} }
func hang() Prediction            { return Prediction{Answer: Hangs} }
func refuse(m Message) Prediction { return Prediction{Answer: Refuses, Message: m} }

// inexpressible is the answer to what etcd's API has no request for.
func inexpressible() Prediction { return Prediction{Answer: Refuses} }

func errUnknownKind(ch membership.Change) error {
	return fmt.Errorf("%w change: etcd's answer to %v is not known", membership.ErrInvalid, ch.Kind())
}

// add answers the addition of a voter or a learner.
func (r *request) add(w world) Prediction {
	m, _ := r.change.Newcomer()
	needed := r.counts.Voters
	if r.counts.Voters > 1 && r.Version.has(release.AddNeedsMajorityOnly) {
		// etcd counts the newcomer even if it is a learner.
		needed = quorum.Majority(r.counts.Voters + 1)
	}
	switch {
	case slices.ContainsFunc(m.PeerURLs, peerurl.Malformed):
		return refuse(ErrBadURLs)
	case !r.NoStrictCheck && m.Role == membership.Voter && !readyToAdd(r.counts):
		return refuse(ErrNotEnoughStarted)
	case !r.NoStrictCheck && w.connected < needed:
		return refuse(ErrUnhealthy)
	case !r.commits(w):
		return hang()
	case slices.Contains(r.state.Removed, m.ID):
		return refuse(ErrNotFound)
	case r.target.ID != 0:
		return refuse(ErrIDExists)
	case r.urlTaken(m.PeerURLs):
		return refuse(ErrPeerURLExists)
	case m.Role == membership.Learner && r.counts.Learners >= cmp.Or(r.MaxLearners, 1):
		return refuse(ErrTooManyLearners)
	}
	return accept()
}

// promote answers a promotion. No release asks whether the learner is alive.
func (r *request) promote(w world) Prediction {
	notMember := r.target.ID == 0
	enoughStarted := r.NoStrictCheck || readyToPromote(r.counts, r.Version.has(release.PromoteCountsLearner))
	switch {
	case !r.hasLeader(w):
		return refuse(ErrNoLeader)
	case notMember && r.Version.has(release.PromoteChecksIDFirst):
		return refuse(ErrNotFound)
	case !notMember && !w.inSync:
		return refuse(ErrNotInSync)
	case !enoughStarted && w.relayed:
		return refuse(ErrTimeout) // a follower retries this refusal until its time is up
	case !enoughStarted:
		return refuse(ErrNotEnoughStarted)
	case !r.commits(w):
		return hang()
	case notMember:
		return refuse(ErrNotFound)
	case r.target.Role != membership.Learner:
		return refuse(ErrNotLearner)
	}
	return accept()
}

// remove answers a removal. etcd makes no check before it removes a learner.
func (r *request) remove(w world) Prediction {
	checked := !r.NoStrictCheck && r.target.Role != membership.Learner
	switch {
	case checked && !readyToRemove(r.counts, r.target):
		return refuse(ErrNotEnoughStarted)
	case checked && w.targetUp && w.connected-1 < quorum.Majority(r.counts.Voters-1):
		return refuse(ErrUnhealthy)
	case !r.commits(w):
		return hang()
	case r.target.ID == 0:
		return refuse(ErrNotFound)
	}
	return accept()
}

// update answers a change of peer URLs. etcd makes no check before it proposes one.
func (r *request) update(w world) Prediction {
	switch {
	case !r.commits(w):
		return hang()
	case r.target.ID == 0:
		return refuse(ErrNotFound)
	case r.urlTaken(r.change.PeerURLs()):
		return refuse(ErrPeerURLExists)
	}
	return accept()
}

// withUpdateDanger adds to the answer to an update the harm that it would do.
// One that hangs may still commit, so only a refusal is harmless.
func (r *request) withUpdateDanger(p Prediction) Prediction {
	switch {
	case p.Answer == Refuses:
	case slices.ContainsFunc(r.change.PeerURLs(), peerurl.Malformed):
		p.Danger = "a peer URL is not of the form https://host:port; etcdctl and the Go client stop such a request, " +
			"but the server does not check it, and the other members panic when they apply it"
	case r.target.Role == membership.Learner && !r.Version.has(release.UpdateKeepsLearnerMark):
		p.Danger = fmt.Sprintf("after an update, etcd %v lists the learner %v as a voter although it cannot vote, "+
			"and so accepts removals that lose quorum (mended in 3.5.31, 3.6.12 and 3.7.0)", r.Version, r.target)
	}
	return p
}

// transfer answers move-leader, which only the leader takes.
func (r *request) transfer(w world) Prediction {
	switch {
	case w.relayed || !r.hasLeader(w):
		return refuse(ErrNotLeader)
	case r.target.ID == w.via:
		return accept()
	case r.target.Role != membership.Voter:
		return refuse(ErrBadTransferee)
	case !w.targetUp || !w.inSync:
		return hang()
	}
	return accept()
}

// hasLeader reports whether there is a leader. One that has lost its quorum steps down.
func (r *request) hasLeader(w world) bool {
	return !r.state.NoLeader && w.up >= quorum.Majority(r.counts.Voters)
}

// commits reports whether a proposal would be applied. Raft empties one that
// is made while another is pending, and its client is never answered.
func (r *request) commits(w world) bool { return r.hasLeader(w) && !r.state.ChangePending }

// urlTaken reports whether a member other than the target has one of the URLs.
// It compares as etcd does, letter for letter, where the safety rule would take
// "https://A:2380/" for "https://a:2380".
func (r *request) urlTaken(urls []string) bool {
	return slices.ContainsFunc(r.state.Members, func(m membership.Member) bool {
		hasOne := slices.ContainsFunc(urls, func(u string) bool { return slices.Contains(m.PeerURLs, u) })
		return hasOne && m.ID != r.target.ID
	})
}
