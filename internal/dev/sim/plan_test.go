package sim

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/raftguard/raftguard/internal/dev/gen"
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
			options.Running = g.running()
			c := g.observe()
			step, err := plan.Next(c, goal, options)
			if errors.As(err, new(*plan.BlockedError)) {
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

// running returns the members whose processes run.
func (g *group) running() []membership.ID {
	var ids []membership.ID
	for _, n := range g.nodes {
		if n.raft != nil {
			ids = append(ids, n.id)
		}
	}
	return ids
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
		goal.Add = append(goal.Add, plan.Newcomer{ID: id})
		voters = append(voters, uint64(id))
	}
	return goal, voters
}

func (g *group) trouble(t *rapid.T) {
	n := g.node(gen.Pick(t, "victim", g.observe().Members()...).ID)
	switch gen.Pick(t, "trouble", "kill", "restart", "delay") {
	case "kill":
		n.raft = nil
	case "restart":
		n.raft = nil
		if n.started {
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
		require.False(t, step.EmptyData && g.node(step.Member).started, "a member that has data is wiped")
		g.start(g.node(step.Member))
	case plan.Stop:
		g.node(step.Member).raft = nil
	case plan.AwaitCatchUp, plan.AwaitRemoval, plan.Wait:
		g.settle()
		if g.observe().Quorum().Status() != quorum.Held || !g.writable() {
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

// An operation is a rolling restart with new addresses and a desired size, and
// what the machines would tell a controller about it.
type operation struct {
	*group
	goal      plan.Goal
	peerURLs  map[membership.ID][]string // raft has none, so the test keeps the list
	restarted []membership.ID
}

func drawOperation(t *rapid.T) *operation {
	voters := rapid.IntRange(3, 6).Draw(t, "voters")
	o := &operation{
		group:    newGroup(t, rapid.Uint64().Draw(t, "seed"), voters, rapid.IntRange(0, 1).Draw(t, "learners")),
		goal:     plan.Goal{Voters: rapid.IntRange(3, voters).Draw(t, "size")},
		peerURLs: map[membership.ID][]string{},
	}
	for _, m := range o.observe().Members() {
		o.peerURLs[m.ID] = []string{gen.URL(int(m.ID))}
		switch gen.Pick(t, "task", "restart", "update", "none") {
		case "restart":
			o.goal.Restart = append(o.goal.Restart, m.ID)
		case "update":
			o.goal.Update = append(o.goal.Update, plan.Address{ID: m.ID, PeerURLs: []string{gen.URL(100 + int(m.ID))}})
		}
	}
	return o
}

func (o *operation) observeWithURLs() membership.Cluster {
	return gen.Edit(o.observe(), func(s *membership.State) {
		for i, m := range s.Members {
			s.Members[i].PeerURLs = o.peerURLs[m.ID]
		}
	})
}

// restart checks that the group takes writes while the member is away. It does
// not wait for the member afterwards: that is for the plan to do.
func (o *operation) restart(t *rapid.T, c membership.Cluster, step plan.Step) {
	require.NotContains(t, o.restarted, step.Member, "it is restarted twice")
	for _, id := range o.restarted {
		if m, listed := c.Member(id); listed {
			require.True(t, m.Liveness == membership.Up && m.Sync == membership.CaughtUp, "%v is not back yet", m)
		}
	}
	n := o.node(step.Member)
	require.NotSame(t, o.leader(), n, "the leader is restarted")
	n.raft = nil
	require.True(t, o.writable(), "writes stall during: %s", step.Description)
	o.restarted = append(o.restarted, step.Member)
	if rapid.Bool().Draw(t, "backAtOnce") {
		o.start(n)
	}
}

// TestOperations is TestPlans for restarts, updates and a desired size.
func TestOperations(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		o := drawOperation(t)
		for turn := 0; ; turn++ {
			require.Less(t, turn, 200, "the plan does not end")
			if turn < 20 && rapid.IntRange(0, 5).Draw(t, "trouble") == 5 {
				seen["failures"]++
				o.trouble(t)
			}
			c := o.observeWithURLs()
			step, err := plan.Next(c, o.goal, plan.Options{Running: o.running(), Restarted: o.restarted})
			if errors.As(err, new(*plan.BlockedError)) {
				seen["blocked"]++
				o.repair()
				continue
			}
			require.NoError(t, err)
			if step.Action == plan.Done {
				break
			}
			t.Logf("%s", step.Description)
			seen[string(step.Action)]++
			switch step.Action {
			case plan.Restart:
				o.restart(t, c, step)
			case plan.Update:
				o.peerURLs[step.Member] = step.PeerURLs
			case plan.AwaitCatchUp:
				o.start(o.node(step.Member)) // as its service manager would
				o.take(t, c, step)
			default:
				o.take(t, c, step)
			}
		}

		o.heal()
		c := o.observeWithURLs()
		require.Equal(t, o.goal.Voters, c.Counts().Voters)
		for _, a := range o.goal.Update {
			if m, listed := c.Member(a.ID); listed {
				require.Equal(t, a.PeerURLs, m.PeerURLs)
				require.Contains(t, o.restarted, a.ID)
			}
		}
		for _, id := range o.goal.Restart {
			if _, listed := c.Member(id); listed {
				require.Contains(t, o.restarted, id)
			}
		}
		seen["goals"]++
	})
	t.Log(seen)
	for _, kind := range []string{"failures", "restart", "update", "await-catch-up", "transfer-leader", "remove", "stop"} {
		assert.Positive(t, seen[kind], "no plan had a case of %s", kind)
	}
}
