package membership

import (
	"cmp"
	"slices"
)

// Apply returns the cluster as it would be after the change, safe or not. It
// fails, with a [*VerdictError], only if the change is malformed for this
// cluster.
//
// New members have not started, and stopped ones are down. If the leader
// leaves, stops or loses its vote, the leader is no longer known.
func (c Cluster) Apply(ch Change) (Cluster, error) {
	if !effectOf(c, ch, Limits{}).applicable() {
		return Cluster{}, Check(c, ch).Err()
	}
	next := c.c.draft()
	switch ch.kind {
	case KindTransferLeader:
		next.leader, next.noLeader = ch.id, false
	case KindStop:
		for _, p := range ch.Parts() {
			next.find(p.id).Liveness = Down
			next.depose(p.id)
		}
	case KindEnterJoint:
		next.enter(ch.Parts())
	case KindLeaveJoint:
		next.leave()
	default:
		// A single change ends where a joint change of one part does.
		next.enter(ch.Parts())
		next.leave()
	}
	return seal(next)
}

// applicable reports whether the change passes the first step of the rule.
func (e *effect) applicable() bool {
	switch e.rule(best, &Limits{}) {
	case "", ErrNoQuorum, ErrNoLeader, ErrTargetNotReady, ErrLearnerNotStarted, ErrLearnerDown,
		ErrLearnerLagging, ErrNoQuorumAfter:
		return true
	default:
		return false
	}
}

func (c *cluster) enter(parts []Change) {
	c.joint = true
	for _, p := range parts {
		if m, ok := p.Newcomer(); ok {
			if m.Role == Voter {
				m.Role = Incoming
			}
			at, _ := slices.BinarySearchFunc(c.members, m, compareMembers)
			c.members = slices.Insert(c.members, at, m)
			continue
		}
		switch m := c.find(p.id); {
		case p.kind == KindPromote:
			m.Role = Incoming
		case p.kind == KindDemote:
			m.Role = Demoting
		case m.Role == Learner:
			c.drop(p.id)
		default:
			m.Role = Outgoing
		}
	}
}

func (c *cluster) leave() {
	c.joint, c.autoLeave = false, false
	var gone []ID
	for i := range c.members {
		switch m := &c.members[i]; m.Role {
		case Incoming:
			m.Role = Voter
		case Demoting:
			m.Role = Learner
			c.depose(m.ID)
		case Outgoing:
			gone = append(gone, m.ID)
		default:
		}
	}
	for _, id := range gone {
		c.drop(id)
	}
}

func (c *cluster) drop(id ID) {
	c.members = slices.DeleteFunc(c.members, func(m Member) bool { return m.ID == id })
	at, _ := slices.BinarySearchFunc(c.removed, id, cmp.Compare)
	c.removed = slices.Insert(slices.Clip(c.removed), at, id) // Clip: the array is shared
	c.depose(id)
}

func (c *cluster) depose(id ID) {
	if c.leader == id {
		c.leader = 0
	}
}
