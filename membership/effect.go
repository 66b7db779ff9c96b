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

// measure fills in e, which must be zero but for its cluster.
func (e *effect) measure(ch Change) {
	c, d := e.cluster, ch.detail()
	e.kind, e.after, e.learners = d.kind, c.config, c.counts.Learners
	switch {
	case len(c.members) == 0:
		e.flaw = "the cluster is the zero Cluster, with no members"
	case ch.id != 0 && d.flaw == "":
		if m := c.find(ch.id); m != nil {
			e.alter(m, d.kind)
		} else {
			e.admit(ch, nil)
		}
	default:
		e.measureParts(ch)
	}
}

// measureParts is measure for anything but a sound change of one member.
func (e *effect) measureParts(ch Change) {
	if e.flaw = ch.flaw(); e.flaw != "" {
		return
	}
	for i, p := range ch.more.parts {
		if m := e.cluster.find(p.id); m != nil {
			e.alter(m, p.Kind())
		} else {
			e.admit(p, ch.more.parts[:i])
		}
	}
	switch e.kind {
	case KindEnterJoint:
		e.after.Outgoing = e.cluster.config.Incoming
	case KindLeaveJoint:
		e.after.Outgoing = quorum.Tally{}
	default:
	}
}

// measureWithin fills in e, which must be zero, with the caller's limits in force.
func (e *effect) measureWithin(c Cluster, ch Change, l Limits) {
	e.cluster, e.limits = c.get(), l
	e.measure(ch)
	if min(l.MaxLearners, l.MinVoters, l.MinTolerance) < 0 {
		e.flaw = "a limit is negative"
	}
}

// admit adds the effect of a part that names no member, given the parts before it.
func (e *effect) admit(p Change, earlier []Change) {
	switch {
	case e.cluster.wasRemoved(p.id):
		e.removed = p.id
		return
	case !p.Kind().adds():
		e.missing = p.id
		return
	}
	if e.added++; len(e.cluster.members)+e.added > MaxMembers {
		e.flaw = "the cluster would have over 1,000 members"
	}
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
	case kind.adds():
		e.exists = m.ID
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
