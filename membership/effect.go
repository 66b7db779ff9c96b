package membership

import (
	"slices"

	"github.com/raftguard/raftguard/quorum"
)

// An effect is what a change would do to a cluster: the facts that the rule
// reads. It is worked out from the cluster's tallies, without building the
// next cluster and without allocating.
type effect struct {
	cluster *cluster
	limits  Limits
	kind    Kind

	// weakens says that the change takes a vote away or adds one that is not
	// cast. No other change can lower the tolerance.
	weakens bool

	flaw     string        // why the change or the cluster is invalid
	after    quorum.Config // the tallies once the change is applied
	learners int           // the learners at the end
	added    int           // new members

	// Each of these is a member that has the fault, or zero.
	removed, missing, exists, urlOwner ID
	notLearner, notVoter               ID
	unstarted                          ID
	down, lagging                      [2]ID // by world
}

// measure fills in e, which must be zero.
func (e *effect) measure(c *cluster, ch Change, l Limits) {
	e.cluster, e.limits, e.kind = c, l, ch.Kind()
	e.after, e.learners = c.config, c.counts.Learners
	switch e.flaw = ch.flaw(); {
	case len(c.members) == 0:
		e.flaw = "the cluster is the zero Cluster, with no members"
	case l.MaxLearners < 0 || l.MinVoters < 0 || l.MinTolerance < 0:
		e.flaw = "a limit is negative"
	case e.flaw != "":
	case ch.id != 0:
		e.include(ch, nil)
	case e.kind == KindLeaveJoint:
		e.after.Outgoing = quorum.Tally{}
	default:
		for i, p := range ch.more.parts {
			e.include(p, ch.more.parts[:i])
		}
	}
	if e.kind == KindEnterJoint {
		e.after.Outgoing = c.config.Incoming
	}
	if len(c.members)+e.added > MaxMembers {
		e.flaw = "the cluster would have over 1,000 members"
	}
}

// include adds the effect of one part, given the parts before it.
func (e *effect) include(p Change, earlier []Change) {
	m := e.cluster.find(p.id)
	switch {
	case m != nil && p.Kind().adds():
		e.exists = p.id
	case m != nil:
		e.alter(m, p.Kind())
	case e.cluster.wasRemoved(p.id):
		e.removed = p.id
	case p.Kind().adds():
		e.admit(p, earlier)
	default:
		e.missing = p.id
	}
}

func (e *effect) admit(p Change, earlier []Change) {
	e.added++
	if p.Kind() == KindAddVoter {
		tally(&e.after.Incoming, Down, 1)
		e.weakens = true
	} else {
		e.learners++
	}
	if len(p.more.urls) == 0 {
		return
	}
	for i := range e.cluster.members {
		if m := &e.cluster.members[i]; m.hasURL(p.more.urls) {
			e.urlOwner = m.ID
		}
	}
	for _, other := range earlier {
		if shareURL(p.more.urls, other.detail().urls) {
			e.urlOwner = other.id
		}
	}
}

// alter adds the effect of doing something to an existing member.
func (e *effect) alter(m *entry, kind Kind) {
	learner, seen := m.Role == Learner, m.presence()
	switch {
	case kind == KindPromote && !learner:
		e.notLearner = m.ID
	case kind == KindPromote:
		e.learners--
		tally(&e.after.Incoming, seen, 1)
		if !m.Started {
			e.unstarted = m.ID
		}
		e.needReady(m.ID, seen, m.Sync)

	case kind == KindStop:
		e.cluster.fail(&e.after, m)
		e.weakens = e.weakens || !learner
	case kind == KindRemove && learner:
		e.learners--
	case learner:
		e.notVoter = m.ID

	case kind == KindTransferLeader && m.ID == e.cluster.leader:
		e.needReady(m.ID, seen, CaughtUp)
	case kind == KindTransferLeader:
		e.needReady(m.ID, seen, m.Sync)

	default: // a voter is removed or demoted
		e.weakens = true
		if m.Role.votesAfter() {
			tally(&e.after.Incoming, seen, -1)
		}
		if kind == KindDemote {
			e.learners++
		}
	}
}

func (e *effect) needReady(id ID, l Liveness, s Sync) {
	if l != Up {
		e.down[worst] = id
	}
	if l == Down {
		e.down[best] = id
	}
	if s != CaughtUp {
		e.lagging[worst] = id
	}
	if s == Lagging {
		e.lagging[best] = id
	}
}

// lasting returns the tallies that the change leads to, past the joint
// configuration that it enters.
func (e *effect) lasting() *quorum.Config {
	if e.kind == KindEnterJoint {
		return &quorum.Config{Incoming: e.after.Incoming}
	}
	return &e.after
}

func (c *cluster) wasRemoved(id ID) bool {
	_, found := slices.BinarySearch(c.removed, id)
	return found
}
