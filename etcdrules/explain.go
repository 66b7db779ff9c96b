package etcdrules

import (
	"fmt"
	"strings"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// A Meaning is what one of etcd's errors means for a given cluster. The zero
// Meaning says nothing.
type Meaning struct {
	Explanation string
	Remedy      string
	Members     []membership.ID // those concerned, if any
	// Retry says that the same request may pass later with nothing done.
	Retry bool
}

// Explain returns what an error of etcd's means for c. The text may have
// anything around etcd's message, as logs and gRPC errors do. It returns false
// if it finds no message that it knows, or if c or the policy is invalid.
func (p Policy) Explain(c membership.Cluster, text string) (Meaning, bool) {
	if p.validate(c, membership.LeaveJoint()) != nil {
		return Meaning{}, false
	}
	r := reading{Policy: p, cluster: c}
	text = strings.ToLower(text)
	// A message comes before any that is a prefix of it.
	for _, known := range []struct {
		message Message
		meaning func() Meaning
	}{
		{ErrUnhealthy, r.unhealthy},
		{ErrNotEnoughStarted, r.notEnoughStarted},
		{ErrNotInSync, r.notInSync},
		{ErrTooManyLearners, r.tooManyLearners},
		{ErrNoLeader, r.noLeader},
		{ErrNotLeader, r.notLeader},
		{ErrTimeout + ", waiting for the applied index", retry("the member is still applying earlier entries")},
		{ErrTimeout, r.timedOut},
		{"context deadline exceeded", r.timedOut},
		{ErrNotLearner, plain("the member votes already", "nothing; if an earlier promotion timed out, it went through")},
		{ErrNotFound, plain("no member has that ID, or it was removed", "look it up: etcdctl member list")},
		{ErrIDExists, plain("the same URLs were added twice within a second", "look for the member: etcdctl member list")},
		{ErrPeerURLExists, plain("a member has that peer URL, perhaps from a request that timed out", "start that member, or remove it first")},
		{ErrBadURLs, plain("a peer URL does not parse", "write it as https://host:port, with no path")},
		{ErrOnLearner, plain("the request went to a learner", "send it to a voter")},
		{ErrBadTransferee, plain("the target is a learner, or no member", "choose a voter")},
		{"etcdserver: server stopped", plain("the member stopped, as it does when it has removed itself", "see whether the change took effect: etcdctl member list")},
	} {
		if strings.Contains(text, strings.ToLower(strings.TrimPrefix(string(known.message), "etcdserver: "))) {
			return known.meaning(), true
		}
	}
	return Meaning{}, false
}

func plain(explanation, remedy string) func() Meaning {
	return func() Meaning { return Meaning{Explanation: explanation, Remedy: remedy} }
}

func retry(explanation string) func() Meaning {
	return func() Meaning { return Meaning{Explanation: explanation, Remedy: "retry", Retry: true} }
}

type reading struct {
	Policy
	cluster membership.Cluster
}

// about returns a meaning that names the matching members, if there are any.
func (r reading) about(match func(membership.Member) bool, state, remedy string) (Meaning, bool) {
	m := Meaning{Remedy: remedy}
	for _, member := range r.cluster.Members() {
		if match(member) {
			m.Members = append(m.Members, member.ID)
		}
	}
	if len(m.Members) == 0 {
		return Meaning{}, false
	}
	verb := " is "
	if len(m.Members) > 1 {
		verb = " are "
	}
	m.Explanation = r.cluster.Describe(m.Members...) + verb + state
	return m, true
}

func voterThatIs(l membership.Liveness) func(membership.Member) bool {
	return func(m membership.Member) bool { return m.Role.Votes() && m.Presence() == l }
}

func (r reading) lostQuorum() (Meaning, bool) {
	if r.cluster.Quorum().Status() != quorum.Lost {
		return Meaning{}, false
	}
	return r.about(voterThatIs(membership.Down), "down, and quorum is lost",
		fmt.Sprintf("bring back at least %d; until then no change can commit", r.cluster.Quorum().Shortfall()))
}

func (r reading) unhealthy() Meaning {
	if m, ok := r.lostQuorum(); ok {
		return m
	}
	if m, ok := r.about(voterThatIs(membership.Down), "down", ""); ok {
		m.Remedy = "bring it back, or remove it first: etcdctl member remove " + m.Members[0].String()
		if r.Version.countsFrozenPeers() {
			m.Explanation += " (a peer that is only frozen still counts as connected, and etcd would then accept)"
		}
		return m
	}
	if m, ok := r.about(voterThatIs(membership.LivenessUnknown), "perhaps down; if not, a link is under 5 s old",
		"find out: etcdctl endpoint status --cluster"); ok {
		return m
	}
	return retry("everyone is up, so a link is under 5 s old")()
}

func (r reading) notEnoughStarted() Meaning {
	unstarted := func(m membership.Member) bool { return m.Role.Votes() && !m.Started }
	if m, ok := r.about(unstarted, "counted as a voter without ever having started", "start it, or remove it first"); ok {
		return m
	}
	switch n := r.cluster.Counts(); {
	case n.Voters == 1 && n.Learners > 0 && !r.Version.promoteCountsLearner():
		return plain("up to 3.4.3, etcd can neither promote the learner of a lone voter nor remove that voter",
			"to promote, upgrade to 3.4.4 or later")()
	case n.Voters == 1:
		return plain("the only voter cannot be removed", "add a learner and promote it first")()
	}
	return retry("every voter has started by now")()
}

func (r reading) notInSync() Meaning {
	absent := func(m membership.Member) bool { return m.Role == membership.Learner && m.Presence() == membership.Down }
	if m, ok := r.about(absent, "not running, and cannot catch up", "start it, or remove it"); ok {
		return m
	}
	learner := func(m membership.Member) bool { return m.Role == membership.Learner }
	if m, ok := r.about(learner, "short of 90% of the leader's index, as the leader last saw it", "retry"); ok {
		m.Retry = true
		return m
	}
	return plain("there is no learner, so the request named a voter that lags", "look up the ID: etcdctl member list")()
}

func (r reading) tooManyLearners() Meaning {
	learner := func(m membership.Member) bool { return m.Role == membership.Learner }
	if m, ok := r.about(learner, "filling the places for learners", "promote or remove a learner first"); ok {
		return m
	}
	return retry("there is no learner now")()
}

func (r reading) noLeader() Meaning {
	if m, ok := r.lostQuorum(); ok {
		return m
	}
	return retry("an election is under way, or the member that was asked is cut off")()
}

func (r reading) notLeader() Meaning {
	leader, _ := r.cluster.Leader()
	if m, ok := r.about(func(m membership.Member) bool { return m.ID == leader }, "the leader", "send the request there"); ok {
		return m
	}
	return r.noLeader()
}

func (r reading) timedOut() Meaning {
	const mayCommit = "; the request may still commit"
	if m, ok := r.lostQuorum(); ok {
		m.Explanation += mayCommit
		return m
	}
	return plain("there was no answer in time, or a follower hid the leader's refusal of a promotion"+mayCommit,
		"see whether it took effect, then ask the leader itself: etcdctl member list")()
}
