package fork

import (
	"testing"

	"github.com/stretchr/testify/assert"
	etcd "go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/membership"
)

func TestSafe(t *testing.T) {
	members := []*etcd.Member{
		{ID: 1, Attributes: etcd.Attributes{Name: "a"}},
		{ID: 2, Attributes: etcd.Attributes{Name: "b"}, RaftAttributes: etcd.RaftAttributes{IsLearner: true}},
	}
	promote := func(progress map[uint64]tracker.Progress) error {
		st := raft.Status{Progress: progress}
		st.Lead = 1
		return Safe(members, st, membership.Promote(2))
	}
	assert.NoError(t, promote(map[uint64]tracker.Progress{1: {Match: 100}, 2: {Match: 100, RecentActive: true}}))
	assert.ErrorIs(t, promote(map[uint64]tracker.Progress{1: {Match: 100}, 2: {Match: 100}}), membership.ErrUnknownFacts)
	assert.ErrorIs(t, promote(map[uint64]tracker.Progress{1: {Match: 100}, 2: {Match: 10, RecentActive: true}}), membership.ErrLearnerLagging)
	assert.ErrorIs(t, promote(nil), etcdrules.ErrNotLeader)
}
