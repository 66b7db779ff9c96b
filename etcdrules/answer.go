package etcdrules

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// A request is what etcd's checks read, apart from liveness.
type request struct {
	Policy
	state  membership.State
	counts membership.Counts
	change membership.Change
	target membership.Member // zero if the ID is no member's
}

// A world is one way for the unknown facts to turn out.
type world struct {
	via       membership.ID
	up        int  // voters that are up
	connected int  // via, and the up voters whose link to it is old enough
	targetUp  bool // the target's link is active
	inSync    bool // the target has 90% of the leader's index
	relayed   bool // via is not the leader
}

func accept() Prediction          { return Prediction{Answer: Accepts} }
func hang() Prediction            { return Prediction{Answer: Hangs} }
func refuse(m Message) Prediction { return Prediction{Answer: Refuses, Message: m} }

// answer follows etcd's order of checks in one world.
func (r *request) answer(w world) Prediction {
	switch r.change.Kind() {
	case membership.KindPromote:
		return r.promote(w)
	case membership.KindRemove:
		return r.remove(w)
	case membership.KindTransferLeader:
		return r.transfer(w)
	default:
		return r.add(w)
	}
}

func (r *request) add(w world) Prediction {
	m, _ := r.change.Newcomer()
	voters, needed := r.counts.Voters, r.counts.Voters
	if voters > 1 && r.Version.addNeedsMajorityOnly() {
		needed = quorum.Majority(voters + 1) // as if a learner were to vote too
	}
	switch {
	case slices.ContainsFunc(m.PeerURLs, badURL):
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

func (r *request) promote(w world) Prediction {
	stranger := r.target.ID == 0
	started := r.NoStrictCheck || readyToPromote(r.counts, r.Version.promoteCountsLearner())
	switch {
	case !r.led(w):
		return refuse(ErrNoLeader)
	case stranger && r.Version.promoteRejectsStranger():
		return refuse(ErrNotFound)
	case !stranger && !w.inSync:
		return refuse(ErrNotInSync)
	case !started && w.relayed:
		return refuse(ErrTimeout) // a follower retries this refusal until its time is up
	case !started:
		return refuse(ErrNotEnoughStarted)
	case !r.commits(w):
		return hang()
	case stranger:
		return refuse(ErrNotFound)
	case r.target.Role != membership.Learner:
		return refuse(ErrNotLearner)
	}
	return accept()
}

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

func (r *request) transfer(w world) Prediction {
	switch {
	case w.relayed || !r.led(w):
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

// led reports whether there is a leader. One that has lost its quorum steps down.
func (r *request) led(w world) bool {
	return !r.state.NoLeader && w.up >= quorum.Majority(r.counts.Voters)
}

// commits reports whether a proposal would be applied. Raft empties one that
// is made while another is pending, and its client is never answered.
func (r *request) commits(w world) bool { return r.led(w) && !r.state.ChangePending }

// urlTaken compares as etcd does: letter for letter.
func (r *request) urlTaken(urls []string) bool {
	return slices.ContainsFunc(r.state.Members, func(m membership.Member) bool {
		return slices.ContainsFunc(urls, func(u string) bool { return slices.Contains(m.PeerURLs, u) })
	})
}

func badURL(raw string) bool {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil {
		return true
	}
	if u.Scheme == "unix" || u.Scheme == "unixs" {
		return false
	}
	_, _, err = net.SplitHostPort(u.Host)
	return u.Scheme != "http" && u.Scheme != "https" || err != nil || u.Path != ""
}
