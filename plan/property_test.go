package plan_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
	"github.com/raftguard/raftguard/plan"
	"github.com/raftguard/raftguard/promote"
)

// drawAnyGoal draws a goal with every part, whether it makes sense or not.
func drawAnyGoal(t *rapid.T, c membership.Cluster) (plan.Goal, plan.Options) {
	g := plan.Goal{Voters: gen.Pick(t, "voters", 0, 0, 0, 1, 3)}
	o := plan.Options{Limits: membershiptest.Limits().Draw(t, "limits"), Joint: gen.Pick(t, "joint", false, false, true)}
	for i, m := range append(c.Members(), membership.Member{ID: 0x77}) {
		switch gen.Pick(t, "task", "", "", "", "remove", "promote", "add") {
		case "remove":
			g.Remove = append(g.Remove, m.ID)
		case "promote":
			g.Promote = append(g.Promote, m.ID)
		case "add":
			g.Add = append(g.Add, plan.Newcomer{Name: fmt.Sprint("n", i), ID: m.ID, PeerURLs: []string{gen.URL(gen.Pick(t, "url", i, 40+i))}})
		}
		switch gen.Pick(t, "restart", "", "", "", "", "restart", "update") {
		case "restart":
			g.Restart = append(g.Restart, m.ID)
		case "update":
			g.Update = append(g.Update, plan.Address{ID: m.ID, PeerURLs: []string{gen.URL(gen.Pick(t, "url", 50+i, i))}})
		}
		if gen.Pick(t, "restarted", false, false, true) {
			o.Restarted = append(o.Restarted, m.ID)
		}
		o.Running = append(o.Running, m.ID)
	}
	o.Policies = gen.Pick(t, "policies", nil, under("3.5.0").Policies, []membership.Policy{&promote.Tracker{}})
	return g, o
}

// The brute-force tests keep to goals that they can model. This one takes any
// cluster, joint and troubled ones too, and checks that every step is safe.
func TestEveryStepOfAnyPlanIsSafe(t *testing.T) {
	steps := map[plan.Action]int{}
	check := func(t *rapid.T) {
		c := membershiptest.Clusters().Draw(t, "cluster")
		if rapid.Bool().Draw(t, "assumeUp") {
			c = c.AssumeUp()
		}
		goal, options := drawAnyGoal(t, c)
		p, err := plan.Make(c, goal, options)
		var blocked *plan.BlockedError
		if errors.As(err, &blocked) {
			require.False(t, blocked.Verdict.Allowed())
			require.NotEqual(t, membership.ErrInvalid, blocked.Verdict.Reason(), "a dead end has a verdict")
			require.NotEmpty(t, blocked.Remedy())
			return
		}
		if err != nil {
			require.NotEqual(t, errors.Is(err, plan.ErrNeedsNewcomers), errors.Is(err, membership.ErrInvalid), err)
			return
		}

		for i, s := range p.Steps {
			steps[s.Action]++
			require.NotEmpty(t, s.Description)
			require.NotRegexp(t, `\pC`, s.Description)
			require.GreaterOrEqual(t, s.Tolerance, p.MinTolerance)
			if s.Change != (membership.Change{}) {
				require.NoError(t, options.Limits.Check(s.Before, s.Change).Err())
			}
			if m, _ := s.Before.Member(s.Member); s.Action == plan.TransferLeader {
				require.False(t, m.Planned, "%v is to lead", m)
			}
			afterUpdate := i > 0 && p.Steps[i-1].Action == plan.Update
			if s.Action == plan.Restart && !afterUpdate && s.Before.Counts().Voters > 1 {
				require.NoError(t, options.Limits.Check(s.Before, membership.Stop(s.Member)).Err())
			}
			if m, _ := s.Before.Member(s.Member); s.EmptyData {
				require.False(t, m.Started, "%v is wiped", m)
			}
		}
	}
	// Most clusters have no plan, and cost next to nothing.
	rapid.Check(t, func(t *rapid.T) {
		for range 3 {
			check(t)
		}
	})
	t.Log(steps)
	for _, action := range []plan.Action{plan.Remove, plan.Restart, plan.Update, plan.AwaitCatchUp} {
		assert.Positive(t, steps[action], action)
	}
}
