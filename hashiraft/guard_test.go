//go:build go1.25

package hashiraft

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
	"github.com/raftguard/raftguard/promote"
)

// verdictIn also holds every refusal to showing the servers' own IDs.
func verdictIn(t *testing.T, err error) membership.Verdict {
	t.Helper()
	var refusal *membership.VerdictError
	require.ErrorAs(t, err, &refusal)
	require.NotErrorIs(t, err, ErrMayCommit)
	saved, err := json.Marshal(refusal.Verdict)
	require.NoError(t, err)
	require.NotRegexp(t, "etcd|[0-9a-f]{12}", string(saved))
	return refusal.Verdict
}

func (c *cluster) briefly() context.Context {
	ctx, cancel := context.WithTimeout(c.ctx, 5*time.Second)
	c.tb.Cleanup(cancel)
	return ctx
}

func TestRepeatsChangeNothing(t *testing.T) {
	inCluster(t, "a", func(t *testing.T, c *cluster) {
		c.start("b")
		c.start("c")
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() { assert.NoError(t, c.guard.AddVoter(c.ctx, "b", "b")) })
		}
		wg.Wait()
		require.NoError(t, c.guard.AddNonvoter(c.ctx, "c", "c"))

		index := c.at("a").LastIndex()
		require.NoError(t, c.guard.AddVoter(c.ctx, "a", "a"))
		require.NoError(t, c.guard.AddNonvoter(c.ctx, "b", "b"))
		require.NoError(t, c.guard.DemoteVoter(c.ctx, "c"))
		require.NoError(t, c.guard.DemoteVoter(c.ctx, "stranger"))
		require.NoError(t, c.guard.RemoveServer(c.ctx, "stranger"))
		assert.Equal(t, index, c.at("a").LastIndex())
		assert.Equal(t, "a b (c)", c.configuration())
	})
}

func TestAJoinerIsAskedFirst(t *testing.T) {
	inCluster(t, "a", func(t *testing.T, c *cluster) {
		err := c.guard.AddVoter(c.briefly(), "b", "typo")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, `"b" at "typo": the server does not answer`)

		c.start("b").bootstrap()
		require.ErrorIs(t, c.guard.AddVoter(c.ctx, "b", "b"), ErrOwnLog)
		require.ErrorIs(t, c.guard.AddNonvoter(c.ctx, "b", "b"), ErrOwnLog)
		require.ErrorIs(t, c.guard.AddVoter(c.ctx, "c", "b"), ErrWrongServer)
		require.ErrorIs(t, c.guard.AddVoter(c.ctx, "c", "a"), ErrWrongServer)
		assert.Equal(t, raft.Leader, c.at("b").State(), "asking does not disturb it")

		c.start("d").suffer(lostReplies)
		require.ErrorContains(t, c.guard.AddVoter(c.briefly(), "d", "d"), "does not answer in time")
		assert.Equal(t, "a", c.configuration())

		time.AfterFunc(time.Minute, func() { c.start("e") })
		require.NoError(t, c.guard.AddVoter(c.ctx, "e", "e"))
	})
}

func TestAFormerMemberMayComeBack(t *testing.T) {
	inCluster(t, "abc", func(t *testing.T, c *cluster) {
		require.NoError(t, c.guard.RemoveServer(c.ctx, "c"))
		require.ErrorIs(t, c.guard.AddVoter(c.ctx, "c", "c"), ErrOwnLog)
		c.guard.options.FormerMember = func(id raft.ServerID) bool { return id == "c" }
		require.NoError(t, c.guard.AddVoter(c.ctx, "c", "c"))
		assert.Equal(t, "a b c", c.configuration())
	})
}

func TestAddVoterWaitsForASnapshot(t *testing.T) {
	inCluster(t, "abc", func(t *testing.T, c *cluster) {
		require.NoError(t, c.at("a").Snapshot().Error())
		d := c.start("d")
		d.suffer(fullStore)
		err := c.guard.AddVoter(c.briefly(), "d", "d")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, []membership.ID{idOf("d")}, verdictIn(t, err).Probe())
		assert.Equal(t, "a b c (d)", c.configuration())

		var wg sync.WaitGroup
		wg.Go(func() { assert.NoError(t, c.guard.AddVoter(c.ctx, "d", "d")) })
		time.Sleep(time.Second)
		require.NoError(t, c.guard.DemoteVoter(c.briefly(), "c"), "it leaves the others their turn")
		d.suffer(noFault)
		wg.Wait()
		assert.Equal(t, "a b (c) d", c.configuration())
		assert.NotEqual(t, "0", d.Stats()["last_snapshot_index"])
	})
}

func TestANewAddressIsJudgedAsAnUpdate(t *testing.T) {
	inCluster(t, "abc", func(t *testing.T, c *cluster) {
		require.ErrorIs(t, c.guard.AddVoter(c.ctx, "b", "c"), ErrWrongServer)
		c.listen(c.at("b"), "moved")
		require.ErrorIs(t, c.guard.AddVoter(c.ctx, "b", "moved"), ErrOwnLog, "it may have been bootstrapped anew")
		c.guard.options.FormerMember = func(id raft.ServerID) bool { return id == "b" }
		require.NoError(t, c.guard.AddVoter(c.ctx, "b", "moved"))
		assert.Equal(t, "a b@moved c", c.configuration())
		assert.Equal(t, membership.KindTransferLeader, verdictIn(t, c.guard.AddVoter(c.ctx, "a", "new")).Alternative().Kind())

		c.at("c").suffer(dead)
		assert.Equal(t, []membership.ID{idOf("c")}, verdictIn(t, c.guard.AddVoter(c.ctx, "b", "typo")).Probe())
		require.NoError(t, c.guard.AddNonvoter(c.ctx, "c", "elsewhere"))
		assert.Equal(t, "a b@moved c@elsewhere", c.configuration())
	})
}

func TestTheLeaderHandsOverFirst(t *testing.T) {
	for _, voters := range []string{"ab", "abc"} {
		inCluster(t, voters, func(t *testing.T, c *cluster) {
			start := time.Now()
			for _, err := range []error{c.guard.RemoveServer(c.ctx, "a"), c.guard.DemoteVoter(c.ctx, "a")} {
				require.ErrorIs(t, err, ErrIsLeader)
				require.ErrorContains(t, err, "move leadership first")
				assert.Equal(t, membership.KindTransferLeader, verdictIn(t, err).Alternative().Kind())
			}
			assert.Less(t, time.Since(start), 100*time.Millisecond)

			require.NoError(t, c.at("a").LeadershipTransferToServer("b", "b").Error())
			time.Sleep(time.Second)
			require.ErrorIs(t, c.guard.RemoveServer(c.ctx, "a"), raft.ErrNotLeader)
			b := c.at("b")
			require.NoError(t, New(b.Raft, b.transport, Options{}).RemoveServer(c.ctx, "a"))
			assert.True(t, c.takesWrites())
		})
	}
}

func TestAnEvenClusterIsRescued(t *testing.T) {
	for _, f := range []fault{dead, fullStore, hungStore} {
		inCluster(t, "abcd", func(t *testing.T, c *cluster) {
			c.start("e")
			c.at("c").suffer(f)
			c.at("d").suffer(f)
			if f != dead { // heartbeats keep the leader in office
				require.False(t, c.takesWrites())
				verdictIn(t, c.guard.AddNonvoter(c.ctx, "e", "e"))
				verdictIn(t, c.guard.RemoveServer(c.ctx, "b"))
			}
			require.NoError(t, c.guard.RemoveServer(c.ctx, "d"), f)
			assert.True(t, c.takesWrites(), f)
		})
	}
}

func TestOneProcessDoesNotCountTwice(t *testing.T) {
	inCluster(t, "abc", func(t *testing.T, c *cluster) {
		c.at("c").suffer(dead)
		c.listen(c.at("b"), "c")
		verdictIn(t, c.guard.RemoveServer(c.ctx, "b"))
	})
	inCluster(t, "abc", func(t *testing.T, c *cluster) {
		c.at("c").suffer(anonymous)
		require.NoError(t, c.guard.RemoveServer(c.ctx, "b"))
	})
}

// The bare library adds a server that has led a cluster of its own. Its log is long
// enough and its term is the leader's, but its entries are not.
func TestALongLogIsNoProof(t *testing.T) {
	inCluster(t, "a", func(t *testing.T, c *cluster) {
		a, b := c.at("a"), c.start("b")
		b.bootstrap()
		for range 20 {
			require.True(t, b.write())
		}
		require.NoError(t, a.Barrier(0).Error())
		c.start("c")
		require.NoError(t, c.guard.AddVoter(c.ctx, "c", "c"))
		require.NoError(t, a.LeadershipTransfer().Error())
		time.Sleep(time.Second)
		b.suffer(fullStore)
		leader := c.at("c")
		require.NoError(t, leader.AddNonvoter("b", "b", 0, 0).Error())

		seen, err := New(leader.Raft, leader.transport, Options{}).Observe(c.ctx)
		require.NoError(t, err)
		m, _ := seen.Member(idOf("b"))
		index, _ := m.Index.Value()
		require.Greater(t, index, leader.LastIndex())
		require.Equal(t, leader.CurrentTerm(), b.CurrentTerm())
		assert.True(t, m.Stuck)
	})
}

type policyFunc func() error

func (f policyFunc) Admit(membership.Cluster, membership.Change) error { return f() }

// beforeSending has the guard call f once it has proved the servers.
func (c *cluster) beforeSending(f func()) {
	c.guard.options.Policies = []membership.Policy{policyFunc(func() error { f(); return nil })}
}

// This also pins the text of the error from which the index is read.
func TestAChangeBehindTheGuardsBackVoidsTheVerdict(t *testing.T) {
	inCluster(t, "abc", func(t *testing.T, c *cluster) {
		c.beforeSending(func() { require.NoError(t, c.at("a").RemoveServer("c", 0, 0).Error()) })
		err := c.guard.RemoveServer(c.ctx, "b")
		require.ErrorContains(t, err, "configuration changed since")
		require.NotErrorIs(t, err, ErrMayCommit)
		assert.Equal(t, "a b", c.configuration())
	})
}

// Either removal alone is safe.
func TestCallersTakeTurns(t *testing.T) {
	inCluster(t, "abcdef", func(t *testing.T, c *cluster) {
		c.at("e").suffer(dead)
		c.at("f").suffer(dead)
		var first, second error
		var wg sync.WaitGroup
		wg.Go(func() { first = c.guard.RemoveServer(c.ctx, "c") })
		wg.Go(func() { second = c.guard.RemoveServer(c.ctx, "d") })
		wg.Wait()
		assert.NotEqual(t, first == nil, second == nil)
		verdictIn(t, errors.Join(first, second))
		assert.True(t, c.takesWrites())
	})
}

func TestErrorsSayWhetherTheChangeMayCommit(t *testing.T) {
	for want, happen := range map[error]func(c *cluster, cancel func()){
		raft.ErrLeadershipLost: func(c *cluster, _ func()) { c.at("b").suffer(dead) },
		context.Canceled:       func(c *cluster, cancel func()) { c.at("b").suffer(fullStore); time.AfterFunc(time.Second, cancel) },
	} {
		for _, proposed := range []bool{false, true} {
			inCluster(t, "ab", func(t *testing.T, c *cluster) {
				ctx, cancel := context.WithCancel(c.ctx)
				defer cancel()
				c.start("c")
				c.guard.options.Wait = 5 * time.Second
				if proposed {
					c.beforeSending(func() { happen(c, cancel) })
				} else {
					happen(c, cancel)
				}
				err := c.guard.AddNonvoter(ctx, "c", "c")
				require.ErrorIs(t, err, want)
				assert.Equal(t, proposed, errors.Is(err, ErrMayCommit), err)
			})
		}
	}
}

func TestAChangeThatIsPendingIsNotTakenAsMade(t *testing.T) {
	inCluster(t, "ab", func(t *testing.T, c *cluster) {
		c.at("b").suffer(fullStore)
		c.at("a").AddNonvoter("c", "c", 0, 0)
		require.ErrorIs(t, c.guard.AddNonvoter(c.ctx, "c", "c"), membership.ErrChangePending)
		require.ErrorIs(t, c.guard.RemoveServer(c.ctx, "b"), membership.ErrChangePending)
	})
}

func TestLimitsAndPolicies(t *testing.T) {
	inCluster(t, "abc", func(t *testing.T, c *cluster) {
		c.guard.options.Limits.MinVoters = 3
		require.ErrorIs(t, c.guard.RemoveServer(c.ctx, "c"), membership.ErrBelowMinVoters)

		// The tolerance drops only if the slow c is counted.
		c.guard.options = Options{Wait: time.Second, Policies: []membership.Policy{membership.RefuseWarnings(membership.WarnToleranceDrops)}}
		c.at("c").suffer(hungStore)
		time.AfterFunc(200*time.Millisecond, func() { c.at("c").suffer(noFault) })
		require.ErrorIs(t, c.guard.RemoveServer(c.ctx, "c"), membership.ErrPolicy)
	})
}

func TestBadCalls(t *testing.T) {
	inCluster(t, "a", func(t *testing.T, c *cluster) {
		_, observed := new(Guard).Observe(c.ctx)
		for _, err := range []error{
			observed,
			new(Guard).RemoveServer(c.ctx, "a"),
			New(c.at("a").Raft, c.at("a").transport, Options{Wait: -1}).RemoveServer(c.ctx, "a"),
			c.guard.AddVoter(c.ctx, "", "b"),
			c.guard.AddVoter(c.ctx, "b", ""),
		} {
			require.ErrorIs(t, err, membership.ErrInvalid)
		}
		require.ErrorIs(t, c.guard.RemoveServer(c.ctx, "a"), membership.ErrLastVoter)
		c.at("a").suffer(dead)
		require.ErrorIs(t, c.guard.RemoveServer(c.ctx, "b"), raft.ErrRaftShutdown)
	})
}

func TestObserveServesThePlannerAndThePromoter(t *testing.T) {
	inCluster(t, "abc", func(t *testing.T, c *cluster) {
		c.start("d")
		c.at("c").suffer(dead)
		goal := plan.Goal{
			Add:    []plan.Newcomer{{ID: membership.IDOf("d"), Name: "d", PeerURLs: []string{"d:8300"}}},
			Remove: []membership.ID{membership.IDOf("c")},
		}
		seen, err := c.guard.Observe(c.ctx)
		require.NoError(t, err)
		steps, err := plan.Make(seen, goal, plan.Options{})
		require.NoError(t, err)
		require.NotEmpty(t, steps.Steps)
		for _, step := range steps.Steps {
			assert.NotRegexp(t, "etcd|[0-9a-f]{12}", step.Description)
		}
		saved, err := json.Marshal(seen)
		require.NoError(t, err)
		assert.Contains(t, string(saved), `"leader":"text:a"`)

		require.NoError(t, c.guard.AddNonvoter(c.ctx, "d", "d"))
		seen, err = c.guard.Observe(c.ctx)
		require.NoError(t, err)
		require.NoError(t, promote.Check(seen, membership.IDOf("d")).Err())
	})
}

// raft queues 128 batches for the state machine, and answers as usual until the queue
// is full. No answer tells how long the queue is, so the guard is blind until then.
func TestAHungStateMachineShowsOnlyOnceItsQueueIsFull(t *testing.T) {
	inCluster(t, "abc", func(t *testing.T, c *cluster) {
		c.at("c").suffer(hungStateMachine)
		stuckAfter := func(writes int) bool {
			for range writes {
				require.True(t, c.at("a").write())
				time.Sleep(200 * time.Millisecond)
			}
			seen, err := c.guard.Observe(c.ctx)
			require.NoError(t, err)
			m, _ := seen.Member(idOf("c"))
			return m.Stuck
		}
		assert.False(t, stuckAfter(120))
		assert.True(t, stuckAfter(20))
	})
}
