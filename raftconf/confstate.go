package raftconf

import (
	"fmt"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/raftguard/raftguard/membership"
)

// FromConfState returns the cluster that cs describes. A ConfState says nothing
// of its members, so they are taken as started, with every other fact unknown.
func FromConfState(cs *raftpb.ConfState) (membership.Cluster, error) {
	s, err := stateOf(cs)
	if err != nil {
		return membership.Cluster{}, err
	}
	return membership.Build(s)
}

// The lists of a ConfState, as bits.
const (
	inVoters = 1 << iota
	inOutgoing
	inLearners
	inLearnersNext
)

// stateOf returns the members and their roles, in ID order.
func stateOf(cs *raftpb.ConfState) (membership.State, error) {
	if cs == nil {
		return membership.State{}, invalid("the ConfState is nil")
	}
	lists := map[uint64]int{} // for each ID, the lists that hold it
	var ids []uint64
	for i, list := range [][]uint64{cs.Voters, cs.VotersOutgoing, cs.Learners, cs.LearnersNext} {
		for _, id := range list {
			if lists[id]&(1<<i) != 0 {
				return membership.State{}, invalid("%x is in one list of the ConfState twice", id)
			}
			lists[id] |= 1 << i
			ids = append(ids, id)
		}
	}
	s := membership.State{Joint: len(cs.VotersOutgoing) > 0, AutoLeave: get[bool](cs.AutoLeave)}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		role := roleOf(lists[id], s.Joint)
		if role == 0 {
			return membership.State{}, invalid("%x is a learner and a voter at once, or in LearnersNext without being outgoing only", id)
		}
		s.Members = append(s.Members, membership.Member{ID: membership.ID(id), Role: role, Started: true})
	}
	return s, nil
}

// roleOf returns the role of a member that is in the given lists, or 0 if raft
// would never put one in just those.
func roleOf(lists int, joint bool) membership.Role {
	switch {
	case lists == inVoters && joint:
		return membership.Incoming
	case lists == inVoters, lists == inVoters|inOutgoing:
		return membership.Voter
	case lists == inOutgoing:
		return membership.Outgoing
	case lists == inOutgoing|inLearnersNext:
		return membership.Demoting
	case lists == inLearners:
		return membership.Learner
	}
	return 0
}

// ToConfState returns c's configuration, with each list in ID order.
func ToConfState(c membership.Cluster) (*raftpb.ConfState, error) {
	s := c.State()
	if len(s.Members) == 0 {
		return nil, invalid("the cluster has no members")
	}
	cs := &raftpb.ConfState{}
	set(&cs.AutoLeave, s.AutoLeave)
	for _, m := range s.Members {
		id := uint64(m.ID)
		switch m.Role {
		case membership.Voter, membership.Incoming:
			cs.Voters = append(cs.Voters, id)
		case membership.Learner:
			cs.Learners = append(cs.Learners, id)
		case membership.Demoting:
			cs.LearnersNext = append(cs.LearnersNext, id)
		case membership.Outgoing: // it is in the old half only
		}
		if s.Joint && m.Role.Votes() && m.Role != membership.Incoming {
			cs.VotersOutgoing = append(cs.VotersOutgoing, id)
		}
	}
	return cs, nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("raftconf: %w: %s", membership.ErrInvalid, fmt.Sprintf(format, args...))
}
