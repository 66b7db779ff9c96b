package raftconf

import (
	"strconv"
	"strings"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/raftguard/raftguard/membership"
)

// Node IDs pass through raft's text form, "v1 l2 r3", because raft 3.7 renamed
// the field that holds them.

// FromConfChange returns what a ConfChange or a ConfChangeV2 would do to c. It
// needs the cluster because AddNode also promotes, and AddLearnerNode also
// demotes.
//
// UpdateNode is an error: it changes no configuration, and what it means is up
// to the application. Propose it without a verdict.
func FromConfChange(c membership.Cluster, cc raftpb.ConfChangeI) (membership.Change, error) {
	if cc == nil || cc == (*raftpb.ConfChange)(nil) || cc == (*raftpb.ConfChangeV2)(nil) {
		return membership.Change{}, invalid("the change is nil; an empty ConfChangeV2 leaves a joint configuration")
	}
	v2 := cc.AsV2()
	var parts []membership.Change
	named := map[membership.ID]bool{}
	for _, token := range strings.Fields(raftpb.ConfChangesToString(v2.Changes)) {
		part, err := partOf(c, token)
		if err != nil {
			return membership.Change{}, err
		}
		if named[part.ID()] {
			return membership.Change{}, invalid("the change names %v twice", part.ID())
		}
		parts = append(parts, part)
		named[part.ID()] = true
	}

	switch transition := get[raftpb.ConfChangeTransition](v2.Transition); {
	case transition == raftpb.ConfChangeTransitionAuto && len(parts) == 0:
		return membership.LeaveJoint(), nil
	case len(parts) == 0:
		// raft's leader lets this in as a leave, and its members apply it as an entry.
		return membership.Change{}, invalid("the change has a transition and no parts")
	case transition == raftpb.ConfChangeTransitionAuto && len(parts) == 1:
		return parts[0], nil
	case transition == raftpb.ConfChangeTransitionAuto, transition == raftpb.ConfChangeTransitionJointImplicit:
		return membership.Joint(parts...), nil
	case transition == raftpb.ConfChangeTransitionJointExplicit:
		return membership.EnterJoint(parts...), nil
	default:
		return membership.Change{}, invalid("the transition %d is unknown", transition)
	}
}

// partOf reads one token of raft's text form, such as "v1".
func partOf(c membership.Cluster, token string) (membership.Change, error) {
	n, err := strconv.ParseUint(token[1:], 10, 64)
	id := membership.ID(n)
	m, _ := c.Member(id)
	switch op := token[0]; {
	case err != nil:
		return membership.Change{}, invalid("the type of change is unknown")
	case id == 0:
		return membership.Change{}, invalid("0 is not a member ID")
	case op == 'v' && m.Role == membership.Learner:
		return membership.Promote(id), nil
	case op == 'v':
		return membership.AddVoter(id), nil
	case op == 'l' && m.Role.Votes():
		return membership.Demote(id), nil
	case op == 'l':
		return membership.AddLearner(id), nil
	case op == 'r':
		return membership.Remove(id), nil
	}
	return membership.Change{}, invalid("UpdateNode is not a membership change")
}

// ToConfChange returns the message that proposes ch, safe or not. A change
// that is malformed for c is an error, since raft would read it as another
// change; so are a stop, a leadership transfer and an update, which change no
// configuration.
func ToConfChange(c membership.Cluster, ch membership.Change) (*raftpb.ConfChangeV2, error) {
	if _, err := c.Apply(ch); err != nil {
		return nil, err
	}
	var tokens []string
	for _, p := range ch.Parts() {
		var op string
		switch p.Kind() {
		case membership.KindAddVoter, membership.KindPromote:
			op = "v"
		case membership.KindAddLearner, membership.KindDemote:
			op = "l"
		case membership.KindRemove:
			op = "r"
		case membership.KindJoint, membership.KindEnterJoint, membership.KindLeaveJoint,
			membership.KindTransferLeader, membership.KindStop, membership.KindUpdate:
		}
		if op == "" {
			return nil, invalid("%v is not a configuration change", p.Kind())
		}
		tokens = append(tokens, op+strconv.FormatUint(uint64(p.ID()), 10))
	}
	changes, err := raftpb.ConfChangesFromString(strings.Join(tokens, " "))
	if err != nil {
		return nil, err
	}
	cc := &raftpb.ConfChangeV2{Changes: changes}
	if ch.Kind() == membership.KindJoint {
		set(&cc.Transition, raftpb.ConfChangeTransitionJointImplicit)
	}
	if ch.Kind() == membership.KindEnterJoint {
		set(&cc.Transition, raftpb.ConfChangeTransitionJointExplicit)
	}
	return cc, nil
}
