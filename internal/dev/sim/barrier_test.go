package sim

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/raftconf"
)

// guard asks the leader about a change, with or without a barrier.
func (g *group) guard(ch membership.Change, withBarrier bool) error {
	leader := g.leader()
	o := g.optionsOf(leader)
	if withBarrier {
		o.Barrier = g.barrier(leader)
		g.flush()
	}
	return raftconf.Guard(leader.raft.Status(), gen.Must(raftconf.ToConfChange(g.observe(), ch)), o)
}

// runToAnActiveMoment runs until raft has heard from n since it cleared its flags.
func (g *group) runToAnActiveMoment(n *node) {
	require.True(g.t, g.runUntil(electionTicks, func() bool {
		return g.leader().raft.Status().Progress[uint64(n.id)].RecentActive
	}))
}

func (g *group) write(entries int) {
	for range entries {
		require.True(g.t, g.writable())
	}
}

// Each fault leaves raft's RecentActive set, and makes the change fatal.
func TestFaultsThatLeaveTheFlagSet(t *testing.T) {
	for _, fault := range []struct {
		name   string
		inject func(g *group, sick *node)
	}{
		{"has just died", func(_ *group, sick *node) { sick.raft = nil }},
		{"its replies have just begun to be lost", func(g *group, sick *node) { g.lose(sick, g.leader()) }},
		{"has just begun to take no entries", func(g *group, sick *node) {
			sick.takesNoEntries = true
			g.write(3)
		}},
		{"takes no entries, and is far behind", func(g *group, sick *node) {
			sick.takesNoEntries = true
			g.write(40)
		}},
		{"was reported unreachable, and is behind", func(g *group, sick *node) {
			sick.takesNoEntries = true
			g.write(1)
			g.leader().raft.ReportUnreachable(uint64(sick.id))
		}},
		{"waits for a snapshot", func(g *group, sick *node) {
			sick.takesNoEntries = true
			g.write(3)
			g.compact(g.leader())
			g.leader().raft.ReportUnreachable(uint64(sick.id))
			g.run(1)
		}},
	} {
		for _, role := range []membership.Role{membership.Voter, membership.Learner} {
			t.Run(role.String()+" "+fault.name, func(t *testing.T) {
				var g *group
				var fatal membership.Change
				if role == membership.Voter {
					g = newGroup(t, 1, 3, 0)
					fatal = membership.Remove(g.followers()[1].id)
				} else {
					g = newGroup(t, 1, 1, 1)
					fatal = membership.Promote(2)
				}
				sick := g.followers()[0]
				g.write(100)
				g.runToAnActiveMoment(sick)
				require.NoError(t, g.guard(fatal, true), "while all is well")

				fault.inject(g, sick)
				g.runToAnActiveMoment(sick)
				require.Error(t, g.guard(fatal, false), "without a barrier")
				require.Error(t, g.guard(fatal, true))
				require.NoError(t, g.guard(membership.Remove(sick.id), true))

				g.force(g.observe(), fatal)
				g.run(electionTicks)
				assert.False(t, g.writable(), "the change was not fatal after all")
			})
		}
	}
}

func TestGuardWaitsForAMoveOfLeadership(t *testing.T) {
	g := newGroup(t, 1, 3, 1)
	target := g.followers()[0]
	target.isolated = true
	g.force(g.observe(), membership.TransferLeader(target.id))
	require.Zero(t, g.barrier(g.leader()), "raft drops proposals meanwhile")
	require.ErrorIs(t, g.guard(membership.Remove(4), false), membership.ErrChangePending)

	g.run(2 * electionTicks)
	require.NoError(t, g.guard(membership.Remove(4), true))
}

// This is why the leader hands over first.
func TestLeaderCannotSeeACutBetweenFollowers(t *testing.T) {
	g := newGroup(t, 1, 3, 0)
	old := g.leader()
	followers := g.followers()
	g.cut(followers[0], followers[1])
	removal := membership.Remove(old.id)
	require.ErrorIs(t, g.guard(removal, true), membership.ErrUnknownFacts)

	g.force(g.observe(), membership.TransferLeader(followers[0].id))
	require.True(t, g.runUntil(electionTicks, followers[0].leads))
	require.ErrorIs(t, g.guard(removal, true), membership.ErrUnknownFacts)

	g.force(g.observe(), removal)
	g.run(electionTicks)
	assert.False(t, g.writable())
}

func TestAutoLeaveIsNotInTheStatus(t *testing.T) {
	g := newGroup(t, 1, 3, 0)
	leader := g.leader()
	// Without its newcomers the new half has no quorum, so raft cannot leave.
	g.force(g.observe(), membership.Joint(membership.AddVoter(g.freshID()), membership.AddVoter(g.freshID()), membership.AddVoter(g.freshID())))
	g.flush()
	require.False(t, leader.raft.Status().Config.AutoLeave)

	s := gen.Must(raftconf.FromStatus(leader.raft.Status(), g.optionsOf(leader))).State()
	assert.True(t, s.AutoLeave)
	assert.True(t, s.ChangePending)
}
