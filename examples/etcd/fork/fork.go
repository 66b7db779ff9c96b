// Package fork is the function that an etcd fork adds to its server, to judge a
// change from its member list and the leader's raft progress.
package fork

import (
	etcd "go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/raft/v3"

	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/membership"
)

// Safe returns nil if the change may be proposed. On a follower, which has no
// progress to show, nothing may.
func Safe(members []*etcd.Member, st raft.Status, ch membership.Change) error {
	peers := make([]etcdrules.Peer, len(members))
	for i, m := range members {
		pr := st.Progress[uint64(m.ID)]
		peers[i] = etcdrules.Peer{ID: membership.ID(m.ID), Name: m.Name, IsLearner: m.IsLearner, Match: pr.Match, RecentActive: pr.RecentActive}
	}
	c, err := etcdrules.FromLeader(membership.ID(st.Lead), peers)
	if err != nil {
		return err
	}
	return membership.Check(c, ch).Err()
}
