package promote_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
	"github.com/raftguard/raftguard/promote"
)

func at(second int) time.Time { return time.Unix(1_000_000+int64(second), 0) }

func TestProgress(t *testing.T) {
	type look struct {
		second, leader int
		learner        string
		want           string // phase, lag and estimate
	}
	for name, looks := range map[string][]look{
		"it settles": {
			{0, 100, "up:index=100", "settling 0 10s"},
			{9, 105, "up:index=103", "settling 2 1s"},
			{10, 110, "up:index=110", "ready 0 0s"},
		},
		"any relapse starts the period again": {
			{0, 100, "up:index=100", "settling 0 10s"},
			{5, 100, "down", "absent 0 0s"},
			{10, 100, "up:index=100", "settling 0 10s"},
			{15, 100, "unknown:index=100", "unknown 0 0s"},
			{20, 100, "up:index=100", "settling 0 10s"},
			{25, 200, "up:index=100", "behind 100 0s"},
			{30, 200, "up:index=200", "settling 0 10s"},
		},
		"it gains 100 a second, with 8,000 to go": {
			{0, 100_000, "up:index=90000", "behind 10000 0s"},
			{0, 100_000, "up:index=90000", "behind 10000 0s"},
			{10, 101_000, "up:index=92000", "catching-up 9000 1m30s"},
		},
		"it moves, and the leader moves faster": {
			{0, 100_000, "up:index=90000", "behind 10000 0s"},
			{10, 105_000, "up:index=92000", "not-closing 13000 0s"},
		},
		"early gains are forgotten": {
			{0, 100_000, "up:index=1000", "behind 99000 0s"},
			{30, 100_000, "up:index=50000", "catching-up 50000 40s"},
			{60, 110_000, "up:index=60000", "not-closing 50000 0s"},
		},
		"it stalls, and recovers": {
			{0, 100_000, "up:index=5", "behind 99995 0s"},
			{29, 100_000, "up:index=5", "not-closing 99995 0s"},
			{30, 100_000, "up:index=5", "stalled 99995 0s"},
			{31, 100_000, "up:index=99999", "settling 1 10s"},
		},
		"it misses every barrier, so it is never shown to be up": {
			{0, 100_000, "unknown:index=90000", "unknown 10000 0s"},
			{10, 101_000, "unknown:index=92000", "catching-up 9000 1m30s"},
			{40, 101_000, "unknown:index=92000", "stalled 9000 0s"},
			{50, 101_000, "unknown", "unknown 0 0s"},
		},
		"its index falls": {
			{0, 100_000, "up:index=5000", "behind 95000 0s"},
			{40, 100_000, "up:index=10", "behind 99990 0s"},
		},
		"the clock goes back": {
			{50, 100, "up:index=100", "settling 0 10s"},
			{60, 100, "up:index=100", "ready 0 0s"},
			{55, 100, "up:index=100", "settling 0 10s"},
		},
		"it is said to lag, with no index": {
			{0, 100, "up:lagging", "behind 0 0s"},
			{99, 100, "up:lagging", "behind 0 0s"},
		},
	} {
		var tracker promote.Tracker
		for _, l := range looks {
			require.NoError(t, tracker.Observe(membershiptest.Sketch(fmt.Sprintf("leader:index=%d learner:%s", l.leader, l.learner)), at(l.second)))
			p := tracker.Progress(2)
			assert.Equal(t, l.want, fmt.Sprint(p.Phase, p.Lag, p.ReadyIn), "%s, at %d s", name, l.second)
		}
	}
}

func TestNextAndAdmit(t *testing.T) {
	tracker := &promote.Tracker{Settle: 2 * time.Second}
	c := membershiptest.Sketch("leader:index=100 learner:up:index=99 learner:up:index=100 learner:up:index=100 learner:up:index=95")
	require.NoError(t, tracker.Observe(membershiptest.Sketch("leader:index=100 learner:down learner:down learner:down learner:up:index=95"), at(0)))
	require.NoError(t, tracker.Observe(c, at(1)))
	_, ok := tracker.Next()
	assert.False(t, ok)
	assert.Equal(t, promote.ErrNotSettled, promote.Check(c, 5, tracker).Reason())
	assert.True(t, membership.Check(c, membership.Remove(5), tracker).Allowed())

	// The longest caught up, then the least lag, then the lowest ID.
	for _, want := range []membership.ID{5, 3, 4, 2} {
		require.NoError(t, tracker.Observe(c, at(3)))
		next, _ := tracker.Next()
		require.Equal(t, want, next)
		require.NoError(t, promote.Check(c, next, tracker).Err())
		c = gen.Must(c.Apply(membership.Promote(next)))
	}
}

func TestAFailedObservationForgets(t *testing.T) {
	var tracker promote.Tracker
	c := membershiptest.Sketch("leader learner:up")
	require.NoError(t, tracker.Observe(c, at(0)))
	require.NoError(t, tracker.Observe(c, at(10)))
	require.Equal(t, promote.Ready, tracker.Progress(2).Phase)
	require.Error(t, tracker.Observe(membership.Cluster{}, at(11)))
	assert.Zero(t, tracker.Progress(2))
	require.Error(t, tracker.Observe(c, time.Time{}))
}

// Observers work the sync out by the default criteria before a Tracker sees it.
func TestCriteriaApplyToADerivedCluster(t *testing.T) {
	for _, row := range []struct {
		criteria promote.Criteria
		learner  string
		want     promote.Phase
	}{
		{promote.Criteria{}, "index=99100", promote.Ready},
		{promote.Criteria{MaxLag: 10}, "index=99100", promote.NotClosing},
		{promote.Criteria{MaxLag: 10}, "index=99990", promote.Ready},
		{promote.Criteria{MinPercent: 100}, "index=99999", promote.NotClosing},
		{promote.Criteria{}, "index=98000", promote.NotClosing},
		{promote.Criteria{MaxLag: 5000}, "index=98000", promote.Ready},
		{promote.Criteria{MaxLag: 5000}, "index=99999:lagging", promote.NotClosing}, // not for its index
	} {
		c := gen.Must(promote.Criteria{}.Derive(membershiptest.Sketch("leader:index=100000 learner:up:" + row.learner)))
		tracker := &promote.Tracker{Criteria: row.criteria}
		require.NoError(t, tracker.Observe(c, at(0)))
		require.NoError(t, tracker.Observe(c, at(10)))
		assert.Equal(t, row.want, tracker.Progress(2).Phase, "%+v, %s", row.criteria, row.learner)
	}
}

func TestCriteriaApplyToWhatAForkSees(t *testing.T) {
	c := gen.Must(etcdrules.FromLeader(1, []etcdrules.Peer{
		{ID: 1, Name: "a", Match: 100_000, RecentActive: true},
		{ID: 2, Name: "b", Match: 99_100, RecentActive: true, IsLearner: true},
	})).AssumeUp()
	strict := gen.Must(promote.Criteria{MaxLag: 10}.Derive(c))
	assert.Equal(t, membership.ErrLearnerLagging, membership.Check(strict, membership.Promote(2)).Reason())
	tracker := &promote.Tracker{Criteria: promote.Criteria{MaxLag: 10}}
	require.NoError(t, tracker.Observe(c, at(0)))
	require.NoError(t, tracker.Observe(c, at(10)))
	require.NoError(t, promote.Check(c, 2).Err())
	v := promote.Check(c, 2, tracker)
	assert.Equal(t, promote.ErrNotSettled, v.Reason())
	assert.Equal(t, "keep observing until b (2) has stayed up and caught up for another 10s, then ask again", v.Remedy())
}

func TestEachNegativeSettingIsAnError(t *testing.T) {
	c := membershiptest.Sketch("leader learner:up")
	for _, tracker := range []promote.Tracker{{Settle: -1}, {StallAfter: -1}, {Grace: -1}} {
		require.ErrorContains(t, tracker.Observe(c, at(0)), "a duration is negative")
	}
	require.ErrorContains(t, (&promote.Tracker{MinVoters: -1}).Observe(c, at(0)), "MinVoters")
}

func TestAPhaseWithNoNamePrintsItsNumber(t *testing.T) {
	assert.Equal(t, "Phase(8)", (promote.Ready + 1).String())
}
