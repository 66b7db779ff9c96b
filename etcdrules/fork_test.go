package etcdrules_test

import (
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
)

// The tests under e2e compare these three with etcd's own functions.
func TestReadinessChecks(t *testing.T) {
	answers := func(c membership.Cluster) string {
		return fmt.Sprint(etcdrules.IsReadyToAddVotingMember(c), etcdrules.IsReadyToRemoveVotingMember(c, 1), etcdrules.IsReadyToPromoteMember(c, 9))
	}
	assert.Equal(t, "true false true", answers(membershiptest.Sketch("up learner:down")))
	assert.Equal(t, "false false true", answers(membershiptest.Sketch("up up unstarted")))
	assert.Equal(t, "false true true", answers(membershiptest.Sketch("unstarted down down")))
	assert.Equal(t, "false false false", answers(membership.Cluster{}))
}

func TestFromLeader(t *testing.T) {
	leader := etcdrules.Peer{ID: 1, Name: "a", Match: 100}
	for want, learner := range map[membership.Reason]etcdrules.Peer{
		membership.ErrUnknownFacts:      {Name: "b", Match: 100, RecentActive: true},
		membership.ErrLearnerLagging:    {Name: "b", Match: 10, RecentActive: true},
		membership.ErrLearnerNotStarted: {RecentActive: true},
	} {
		learner.ID = 2
		learner.IsLearner = true
		c := gen.Must(etcdrules.FromLeader(1, []etcdrules.Peer{leader, learner}))
		assert.Equal(t, want, membership.Check(c, membership.Promote(2)).Reason())
	}
	_, err := etcdrules.FromLeader(0, []etcdrules.Peer{leader})
	require.ErrorIs(t, err, etcdrules.ErrNoLeader)
	_, err = etcdrules.FromLeader(2, []etcdrules.Peer{leader})
	require.ErrorIs(t, err, membership.ErrInvalid)
}

func TestFromLeaderDoesNotCountOnTheStuck(t *testing.T) {
	for name, row := range map[string]struct {
		voter etcdrules.Peer
		want  membership.Liveness
	}{
		"close":             {etcdrules.Peer{Match: 99}, membership.Up},
		"paused and level":  {etcdrules.Peer{Match: 100, Paused: true}, membership.Up},
		"paused and behind": {etcdrules.Peer{Match: 99, Paused: true}, membership.LivenessUnknown},
		"stuck":             {etcdrules.Peer{Match: 100, Stuck: true}, membership.LivenessUnknown},
		"far behind":        {etcdrules.Peer{Match: 50}, membership.LivenessUnknown},
	} {
		row.voter.ID = 2
		row.voter.Name = "b"
		row.voter.RecentActive = true
		c := gen.Must(etcdrules.FromLeader(1, []etcdrules.Peer{
			{ID: 3, Name: "c", Match: 10, RecentActive: true}, row.voter, {ID: 1, Name: "a", Match: 100},
		}))
		m, _ := c.Member(2)
		assert.Equal(t, row.want, m.Presence(), name)
		assert.Equal(t, membership.Undecided, membership.Check(c, membership.Remove(3)).Outcome(), name)
	}
}

// A dead learner has stopped answering. etcd's own check passes it.
func ExampleFromLeader() {
	c, err := etcdrules.FromLeader(1, []etcdrules.Peer{
		{ID: 1, Name: "a", Match: 120, RecentActive: true},
		{ID: 2, Name: "b", IsLearner: true, Match: 118},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(etcdrules.IsReadyToPromoteMember(c, 2), membership.Check(c, membership.Promote(2)).Allowed())
	// Output: true false
}
