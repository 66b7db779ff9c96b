package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
	"github.com/raftguard/raftguard/plan"
	"github.com/raftguard/raftguard/promote"
)

func at(second int) time.Time { return time.Unix(1_000_000+int64(second), 0) }

// A controller's loop: observe, show the tracker, and ask for the next step.
func TestATrackerHoldsBackThePromotionOnly(t *testing.T) {
	tracker := &promote.Tracker{Criteria: promote.Criteria{MaxLag: 10}}
	options := under("3.7.4")
	options.Policies = append(options.Policies, tracker)
	goal := goalOf("+b=2")

	p := gen.Must(plan.Make(membershiptest.Sketch("leader"), goal, options))
	assert.Equal(t, "join b, wait b, promote b", outline(p))

	const leader = "leader:index=100000 "
	for _, look := range []struct {
		second int
		sketch string
		want   plan.Action
		pause  time.Duration
	}{
		{0, leader, plan.AddLearner, 0},
		{1, leader + "learner:unstarted", plan.Start, 0},
		{2, leader + "learner:up:index=5", plan.AwaitCatchUp, 0},
		{3, leader + "learner:up:index=99100", plan.Wait, 10 * time.Second}, // close enough by the default criteria only
		{20, leader + "learner:up:index=99100", plan.Wait, 10 * time.Second},
		{21, leader + "learner:up:index=99995", plan.Wait, 10 * time.Second},
		{28, leader + "learner:up:index=99995", plan.Wait, 3 * time.Second},
		{31, leader + "learner:up:index=99995", plan.Promote, 0},
		{32, leader + "up", plan.Done, 0},
	} {
		c := gen.Must(promote.Criteria{}.Derive(membershiptest.Sketch(look.sketch)))
		require.NoError(t, tracker.Observe(c, at(look.second)))
		step := gen.Must(plan.Next(c, goal, options))
		assert.Equal(t, look.want, step.Action, "at %d s", look.second)
		assert.Equal(t, look.pause, step.Pause, "at %d s", look.second)
	}
}

func TestATrackerDoesNotHideOtherObjections(t *testing.T) {
	options := plan.Options{Policies: []membership.Policy{&promote.Tracker{}, under("3.4.3").Policies[0]}}
	_, err := plan.Make(membershiptest.Sketch("leader"), goalOf("+b"), options)
	var blocked *plan.BlockedError
	require.ErrorAs(t, err, &blocked)
	assert.Contains(t, blocked.Remedy(), "3.4.4")
}

func refusing(codes ...membership.WarningCode) plan.Options {
	return plan.Options{Policies: []membership.Policy{membership.RefuseWarnings(codes...)}}
}

func TestRefusedWarnings(t *testing.T) {
	for _, row := range []struct {
		sketch, goal string
		code         membership.WarningCode
		want         string // the plan, or "" if there is none
	}{
		{"leader up up", "-1", membership.WarnRemovesLeader, "transfer-leader b, await-catch-up b, remove a, retire a"},
		{"leader up up", "-3", membership.WarnNoTolerance, ""},
		{"leader up up", "+d -3", membership.WarnNoTolerance, "join d, promote d, remove c, retire c"},
		{"leader unconfirmed unconfirmed", "-3", membership.WarnUnconfirmed, ""},
		{"leader up unconfirmed", "-3", membership.WarnUnconfirmed, "remove c, retire c"},
		{"leader up up", "+c=9 -3", membership.WarnDuplicateName, "remove c, retire c, join c, promote c"},
	} {
		p, err := plan.Make(membershiptest.Sketch(row.sketch).AssumeUp(), goalOf(row.goal), refusing(row.code))
		assert.Equal(t, row.want, outline(p), "%s: %s", row.sketch, row.goal)
		if row.want == "" {
			require.ErrorIs(t, err, membership.ErrPolicy)
			assert.ErrorContains(t, err, string(row.code))
		}
	}
}

func TestAnIncompleteListHasNoPlan(t *testing.T) {
	c := membershiptest.Sketch("leader up up incomplete")
	for _, goal := range []string{"", "-9", "-3", "^2", "^9", "+b=2", "+d"} {
		step, err := plan.Next(c, goalOf(goal), plan.Options{Running: []membership.ID{9}})
		require.ErrorIs(t, err, membership.ErrUnknownFacts, goal)
		assert.Zero(t, step, goal)
		var blocked *plan.BlockedError
		require.ErrorAs(t, err, &blocked)
		assert.Contains(t, blocked.Remedy(), "member list")
		assert.NotContains(t, err.Error(), "ffffffff")
	}
}
