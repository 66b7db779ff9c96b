package membership

import (
	"cmp"
	"fmt"
)

// Remedy returns what to do instead, with the etcdctl command where there is
// one. It is empty if the change is allowed.
func (v Verdict) Remedy() string {
	c, e := v.cluster.get(), v.effect()
	if v.objection() != nil && len(v.Probe()) == 0 {
		return "meet the policy's condition, then ask again"
	}
	switch reason := v.Reason(); reason {
	case "":
		return ""
	case ErrUnknownFacts:
		return "probe " + c.describe(v.Probe()...) + ", then ask again: etcdctl endpoint status --cluster"
	case ErrNoQuorum:
		return fmt.Sprintf("bring back at least %d of the voters that are not up: %s", c.config.Shortfall(),
			c.describe(c.where(func(m Member) bool { return m.Role.Votes() && m.Presence() != Up })...))
	case ErrNoLeader:
		return "wait for an election; if none succeeds, check that the voters reach each other's peer URLs"
	case ErrLearnerNotStarted, ErrLearnerDown:
		id := cmp.Or(e.unstarted, e.down[best])
		return "start " + c.describe(id) + " and let it catch up, or remove it: " + removeCommand(id)
	case ErrLearnerLagging:
		return "wait until " + c.describe(e.lagging[best]) + " has caught up, then ask again"
	case ErrTargetNotReady:
		return "choose a voter that is up and caught up"
	case ErrNoQuorumAfter:
		return v.saferOrder()
	case ErrLastVoter, ErrBelowMinVoters, ErrBelowMinTolerance:
		if c.Joint {
			return v.correction(ErrInJoint, e)
		}
		return "add a learner and promote it first"
	default:
		return v.correction(reason, e)
	}
}

func (v Verdict) saferOrder() string {
	c := v.cluster.get()
	down := c.downVoters()
	switch {
	case v.has(KindAddVoter):
		return "add a learner instead, start it, and promote it once it has caught up: etcdctl member add --learner"
	case len(down) > 0 && (v.change.Kind() == KindStop || c.Joint):
		return "bring back " + c.describe(down...) + " first"
	case len(down) > 0:
		return "bring back " + c.describe(down...) + " first, or remove what is down first: " + removeCommand(down[0])
	}
	return "stop fewer voters at a time; to retire one, remove it first and stop it once the removal has committed"
}

// correction is the remedy for a malformed change.
func (v Verdict) correction(reason Reason, e *effect) string {
	switch reason {
	case ErrIDRemoved, ErrIDExists:
		if v.change.Kind() == KindRemove {
			return "nothing to remove; if an earlier request timed out, it went through"
		}
		return "check the ID; a member that joins needs a new one, and an empty data directory"
	case ErrNotFound:
		return "look up the ID: etcdctl member list"
	case ErrPeerURLExists:
		return "use another peer URL, or first remove " + v.name(e.urlOwner)
	case ErrNotLearner:
		return "nothing to promote; if an earlier request timed out, it went through"
	case ErrNotVoter:
		return "choose a voter, or promote " + v.name(e.notVoter) + " first"
	case ErrTooManyLearners:
		return "promote or remove a learner first"
	case ErrInJoint:
		return "leave the joint configuration first"
	case ErrNotJoint:
		return "nothing to leave"
	case ErrChangePending:
		return "wait until every voter that is up has applied it, then ask again"
	default:
		return "correct the request"
	}
}

func removeCommand(id ID) string { return "etcdctl member remove " + id.String() }
