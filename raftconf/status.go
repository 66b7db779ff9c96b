// Package raftconf connects raftguard to go.etcd.io/raft/v3, 3.6 or 3.7.
// On the leader:
//
//	if err := raftconf.Guard(node.Status(), cc, raftconf.Options{CheckQuorum: true}); err != nil {
//		return err
//	}
//	return node.ProposeConfChange(ctx, cc)
//
// Guard one change at a time, and wait until it is applied: a verdict is about
// the configuration that it was given.
//
// Malformed input gives an error that matches [membership.ErrInvalid].
//
// Do not link this package into an etcd 3.5 binary. That has its own copy of
// raft, and the two panic at start-up. Package etcdrules serves it instead.
package raftconf

import (
	"errors"
	"maps"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/promote"
)

// ErrNotLeader says that a status is not a leader's. No other node knows how
// far the members have come.
var ErrNotLeader = errors.New("raftconf: the status is not a leader's")

// Options supply what a raft.Status leaves out. With the zero Options, only
// the leader is known to be up.
type Options struct {
	// CheckQuorum must be the leader's raft.Config.CheckQuorum. With it, raft
	// clears RecentActive once an election timeout, so the flag means that the
	// member answered within one. Without it the flag is never cleared, and
	// says nothing of the present.
	//
	// A clear flag is not "down" in either case: just after raft clears them,
	// every flag is. A verdict is then undecided, until the next heartbeat.
	CheckQuorum bool

	// Liveness is what the application knows, for instance from its transport.
	// It wins over RecentActive, and is the only way for a member to be down.
	Liveness map[membership.ID]membership.Liveness

	// ChangePending says that an earlier change has not been applied yet.
	ChangePending bool
	// Removed lists former members, whose IDs must not be used again.
	Removed []membership.ID
	// Criteria say when a member is caught up.
	Criteria promote.Criteria
}

// Guard returns nil if cc is safe to propose, given the leader's status.
// Otherwise it returns the verdict's error, or the cause of there being no
// verdict. For warnings and limits, call [FromStatus] and [FromConfChange].
func Guard(st raft.Status, cc raftpb.ConfChangeI, o Options, policies ...membership.Policy) error {
	c, err := FromStatus(st, o)
	if err != nil {
		return err
	}
	ch, err := FromConfChange(c, cc)
	if err != nil {
		return err
	}
	return membership.Check(c, ch, policies...).Err()
}

// FromStatus returns the cluster as its leader sees it, with liveness, indexes
// and sync.
func FromStatus(st raft.Status, o Options) (membership.Cluster, error) {
	if st.RaftState != raft.StateLeader {
		return membership.Cluster{}, ErrNotLeader
	}
	cs := &raftpb.ConfState{
		Voters:         st.Config.Voters[0].Slice(),
		VotersOutgoing: st.Config.Voters[1].Slice(),
		Learners:       slices.Collect(maps.Keys(st.Config.Learners)),
		LearnersNext:   slices.Collect(maps.Keys(st.Config.LearnersNext)),
	}
	s, err := stateOf(cs)
	if err != nil {
		return membership.Cluster{}, err
	}
	s.AutoLeave, s.ChangePending, s.Removed = st.Config.AutoLeave, o.ChangePending, o.Removed

	s.NoLeader = true // a leader that has removed itself drops every proposal
	for i := range s.Members {
		m := &s.Members[i]
		pr, ok := st.Progress[uint64(m.ID)]
		if !ok {
			return membership.Cluster{}, invalid("the status has no progress for %v", m.ID)
		}
		// Until a member has answered this leader, Match is 0 whatever its log
		// holds, and raft presets RecentActive for one that was just added.
		answered := pr.Match > 0
		if answered {
			m.Index = membership.IndexAt(pr.Match)
		}
		m.Liveness = o.Liveness[m.ID]
		if uint64(m.ID) == st.ID {
			s.Leader, s.NoLeader = m.ID, false
		}
		if m.Liveness == membership.LivenessUnknown && (m.ID == s.Leader || o.CheckQuorum && pr.RecentActive && answered) {
			m.Liveness = membership.Up
		}
	}
	c, err := membership.Build(s)
	if err != nil {
		return membership.Cluster{}, err
	}
	return o.Criteria.Derive(c)
}
