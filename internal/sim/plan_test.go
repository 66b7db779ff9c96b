package sim

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/raftguard/raftguard/internal/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
	"github.com/raftguard/raftguard/quorum"
)

// TestPlans drives a group to a random goal with plan.Next alone. Between the
// steps members fail and return, and some requests are not waited for.
func TestPlans(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		g := newGroup(t, rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 5).Draw(t, "voters"), rapid.IntRange(0, 1).Draw(t, "learners"))
		goal, voters := drawGoal(t, g)
		options := plan.Options{Joint: rapid.Bool().Draw(t, "joint")}
		for turn := 0; ; turn++ {
			require.Less(t, turn, 200, "the plan does not end")
			if turn < 20 && rapid.IntRange(0, 3).Draw(t, "trouble") == 3 {
				seen["failures"]++
				g.trouble(t)
			}
			options.Running = nil
			for _, n := range g.nodes {
				if n.raft != nil {
					options.Running = append(options.Running, n.id)
				}
			}
			c := g.observe()
			step, err := plan.Next(c, goal, options)
			if blocked := (*plan.BlockedError)(nil); errors.As(err, &blocked) {
				seen["blocked"]++
				g.repair()
				continue
			}
			require.NoError(t, err)
			if step.Action == plan.Done {
				break
			}
			t.Logf("%s", step.Description)
			seen[string(step.Action)]++
			g.take(t, c, step)
		}
		g.heal()
		assert.ElementsMatch(t, voters, g.config.Voters)
		assert.Empty(t, g.config.VotersOutgoing)
		seen["goals"]++
	})
	t.Log(seen)
	for _, kind := range []string{"failures", "blocked", "promote", "transfer-leader", "remove", "stop", "enter-joint"} {
		assert.Positive(t, seen[kind], "no plan had a case of %s", kind)
	}
}

// drawGoal returns a goal that leaves a voter, and the voters that it leaves.
func drawGoal(t *rapid.T, g *group) (goal plan.Goal, voters []uint64) {
	for _, m := range g.observe().Members() {
		switch {
		case rapid.Bool().Draw(t, "goes"):
			goal.Remove = append(goal.Remove, m.ID)
			continue
		case m.Role == membership.Learner:
			goal.Promote = append(goal.Promote, m.ID)
		}
		voters = append(voters, uint64(m.ID))
	}
	for range rapid.IntRange(1-min(len(voters), 1), 3).Draw(t, "newcomers") {
		id := g.freshID()
		goal.Add, voters = append(goal.Add, plan.Newcomer{ID: id}), append(voters, uint64(id))
	}
	return goal, voters
}

func (g *group) trouble(t *rapid.T) {
	n := g.node(gen.Pick(t, "victim", g.observe().Members()...).ID)
	switch gen.Pick(t, "trouble", "kill", "restart", "delay") {
	case "kill":
		n.raft = nil
	case "restart":
		if n.raft = nil; n.started {
			g.start(n)
		}
	default:
		n.delay = 2
	}
}

// repair is an operator who restarts whatever has died.
func (g *group) repair() {
	for _, m := range g.observe().Members() {
		if m.Started {
			g.start(g.node(m.ID))
		}
	}
	if !g.writable() { // a removed member's vote may be needed
		for _, n := range g.nodes {
			if n.started {
				g.start(n)
			}
		}
	}
	g.settle()
}

func (g *group) take(t *rapid.T, c membership.Cluster, step plan.Step) {
	switch step.Action {
	case plan.Start:
		g.start(g.node(step.Member))
	case plan.Stop:
		g.node(step.Member).raft = nil
	case plan.AwaitCatchUp, plan.AwaitRemoval, plan.Wait:
		if g.settle(); g.observe().Quorum().Status() != quorum.Held || !g.writable() {
			g.repair()
		}
		return
	default:
		require.NoError(t, membership.Check(c, step.Change).Err())
		g.force(c, step.Change)
		if rapid.IntRange(0, 3).Draw(t, "timesOut") == 3 {
			return
		}
	}
	// No step of a plan may be what stops the writes.
	if c.Quorum().Status() == quorum.Held && step.Action != plan.Start {
		g.settle()
		require.True(t, g.writable(), "writes stall after: %s", step.Description)
	}
}
