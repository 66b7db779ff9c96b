package e2e

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/membership"
)

// guardAlone turns etcd's own checks off, so that a refusal can only be the guard's.
func guardAlone(binary string) harness.Config {
	return harness.Config{Binary: binary, Settings: harness.Settings{"strict-reconfig-check": false}}
}

func forkContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// forkRefusals counts the refusals that the members have logged with a remedy.
func forkRefusals(c *harness.Cluster) int {
	count := 0
	for _, m := range c.Members {
		for line := range strings.Lines(m.Log()) {
			if strings.Contains(line, `"raftguard refused a change"`) && !strings.Contains(line, `"remedy":""`) {
				count++
			}
		}
	}
	return count
}

// fatalRequests returns a fault's fatal changes as requests that a server gets.
// It hears of no stop, so the removal of that member stands in.
func fatalRequests(fault harness.Fault) []harness.Change {
	var requests []harness.Change
	for _, ch := range fault.Fatal {
		if ch.Verb == harness.Stop {
			ch.Verb = harness.Remove
		}
		if ch.Verb != harness.MoveLeader && !slices.Contains(requests, ch) {
			requests = append(requests, ch)
		}
	}
	return requests
}

func TestForkFaults(t *testing.T) {
	sample := []string{"replies-lost", "applies-slowly", "followers-cut-silently", "learner-replies-lost"}
	eachFork(t, func(t *testing.T, _, binary string) {
		for _, fault := range harness.Faults {
			if *fullMatrix || slices.Contains(sample, fault.Name) {
				t.Run(fault.Name, func(t *testing.T) { forkWithstands(t, binary, fault) })
			}
		}
	})
}

func forkWithstands(t *testing.T, binary string, fault harness.Fault) {
	c := fault.Start(t, guardAlone(binary))
	a := c.Member("a")
	fault.Inject(c)
	if fault.NoQuorum {
		asked := time.Now()
		err := c.Make(forkContext(t), harness.Change{Verb: harness.Remove, Member: "b"}, a)
		t.Logf("remove b: %v after %v", err, time.Since(asked).Round(time.Millisecond))
		require.ErrorIs(t, err, rpctypes.ErrNoLeader)
		return
	}
	receivers := []*harness.Member{a}
	want := rpctypes.ErrMemberLearnerNotReady
	if !fault.Learner {
		receivers = append(receivers, c.Member("c"))
		want = rpctypes.ErrUnhealthy
	}
	for _, ch := range fatalRequests(fault) {
		for _, via := range receivers {
			before := forkRefusals(c)
			asked := time.Now()
			err := c.Make(forkContext(t), ch, via)
			t.Logf("%v through %s: %v after %v", ch, via.Name, err, time.Since(asked).Round(time.Millisecond))
			// When a hands over, c may be cut off from the next leader.
			cutOff := ch.Member == a.Name && len(fault.Sick) == 0 && errors.Is(err, rpctypes.ErrNoLeader)
			if !cutOff {
				require.ErrorIs(t, err, want)
				require.Equal(t, before+1, forkRefusals(c), "one verdict, and no more")
			}
			c.Eventually("a leads again", func(context.Context) error {
				if c.AwaitStatus(a).Leader != uint64(a.ID) || c.AwaitStatus(via).Leader != uint64(a.ID) {
					return errors.New("another member leads")
				}
				return nil
			})
		}
	}
	require.True(t, c.Writable(a))
	require.NoError(t, c.Make(forkContext(t), fault.Cure, receivers[len(receivers)-1]))
	require.True(t, c.Writable(a))
}

// raft's RecentActive is still set for this learner, and stock etcd promotes it.
func TestForkRefusesALearnerThatJustDied(t *testing.T) {
	eachFork(t, func(t *testing.T, _, binary string) {
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 1})
		a := c.Member("a")
		learner := c.Add(membership.Learner)
		promote := harness.Change{Verb: harness.Promote, Member: learner.Name}
		for _, since := range []time.Duration{0, 100 * time.Millisecond, 200 * time.Millisecond, 300 * time.Millisecond} {
			c.CatchUp(learner)
			learner.Kill()
			time.Sleep(since)
			require.ErrorIs(t, c.Make(forkContext(t), promote, a), rpctypes.ErrMemberLearnerNotReady)
		}
		require.Equal(t, 4, forkRefusals(c))
		assert.Contains(t, a.Log(), "member remove "+learner.ID.String(), "the remedy has its command")
		require.True(t, c.Writable(a))

		// The switch needs no restart. What follows shows that the change was fatal.
		require.NoError(t, os.WriteFile(filepath.Join(a.DataDir(), "raftguard-off"), nil, 0o600))
		require.NoError(t, c.Make(forkContext(t), promote, a))
		assert.False(t, c.Writable(a))
	})
}

func TestForkUnderAlarms(t *testing.T) {
	eachFork(t, func(t *testing.T, _, binary string) {
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 1})
		a := c.Member("a")
		learner := c.Add(membership.Learner)
		c.CatchUp(learner)
		alarm := func(action pb.AlarmRequest_AlarmAction, kind pb.AlarmType) {
			request := &pb.AlarmRequest{Action: action, Alarm: kind, MemberID: uint64(learner.ID)}
			_, err := pb.NewMaintenanceClient(c.Client(a).ActiveConnection()).Alarm(forkContext(t), request)
			require.NoError(t, err)
		}
		promote := harness.Change{Verb: harness.Promote, Member: learner.Name}

		alarm(pb.AlarmRequest_ACTIVATE, pb.AlarmType_CORRUPT)
		require.ErrorIs(t, c.Make(forkContext(t), promote, a), rpctypes.ErrMemberLearnerNotReady)
		assert.Equal(t, 1, forkRefusals(c))

		// NOSPACE stops writes, and must not stop the barrier.
		alarm(pb.AlarmRequest_DEACTIVATE, pb.AlarmType_CORRUPT)
		alarm(pb.AlarmRequest_ACTIVATE, pb.AlarmType_NOSPACE)
		require.NoError(t, c.Make(forkContext(t), promote, a))
	})
}

// Any two of the removals are safe. The third would leave the leader with the
// frozen member.
func TestForkTakesOneChangeAtATime(t *testing.T) {
	eachFork(t, func(t *testing.T, _, binary string) {
		t.Run("through the leader", func(t *testing.T) {
			c, remaining := removeThreeAtOnce(t, binary, map[string]string{"b": "a", "c": "a", "d": "a"})
			assert.Equal(t, 3, remaining)
			assert.Equal(t, 1, forkRefusals(c))
		})
		t.Run("through followers", func(t *testing.T) {
			// A follower may be removed before it has passed its request on.
			_, remaining := removeThreeAtOnce(t, binary, map[string]string{"b": "c", "c": "d", "d": "b"})
			assert.Contains(t, []int{3, 4}, remaining)
		})
	})
}

// removeThreeAtOnce takes each target's receiver, and returns how many of five
// voters remain.
func removeThreeAtOnce(t *testing.T, binary string, receivers map[string]string) (*harness.Cluster, int) {
	config := guardAlone(binary)
	config.Voters = 5
	c := harness.Start(t, config)
	for _, m := range c.Members {
		require.True(t, c.Writable(m))
	}
	c.Member("e").Freeze()

	var wg sync.WaitGroup
	for target, via := range receivers {
		ctx := forkContext(t)
		wg.Go(func() {
			t.Logf("remove %s: %v", target, c.Make(ctx, harness.Change{Verb: harness.Remove, Member: target}, c.Member(via)))
		})
	}
	wg.Wait()
	require.True(t, c.Writable(c.Member("a")))
	list, err := c.Client(c.Member("a")).MemberList(forkContext(t))
	require.NoError(t, err)
	return c, len(list.Members)
}

func TestForkBesideStockMembers(t *testing.T) {
	eachFork(t, func(t *testing.T, release, binary string) {
		// a and b are guarded. c is stock, and so is the learner d.
		config := guardAlone(harness.Binary(t, release))
		config.Voters = 3
		config.Prepare = func(m *harness.Member) {
			if m.Name == "a" || m.Name == "b" {
				m.Binary = binary
			}
		}
		c := harness.Start(t, config)
		a := c.Member("a")
		b := c.Member("b")
		stock := c.Member("c")
		learner := c.Add(membership.Learner)
		c.CatchUp(learner)

		// A promotion is always the leader's to decide.
		learner.Kill()
		promote := harness.Change{Verb: harness.Promote, Member: "d"}
		require.ErrorIs(t, c.Make(forkContext(t), promote, stock), rpctypes.ErrMemberLearnerNotReady)
		require.Equal(t, 1, forkRefusals(c))
		c.CatchUp(learner)
		require.NoError(t, c.Make(forkContext(t), promote, stock), "stock members can be proved")

		// Under a stock leader nothing is judged, and the guarded member says so.
		c.Lead(stock)
		c.Eventually("b hears of the new leader", func(context.Context) error {
			if c.AwaitStatus(b).Leader != uint64(stock.ID) {
				return rpctypes.ErrNoLeader
			}
			return nil
		})
		require.NoError(t, c.Make(forkContext(t), harness.Change{Verb: harness.Remove, Member: "d"}, b))
		assert.Contains(t, b.Log(), "raftguard did not judge a change")

		// Nor is anything else that a stock member receives.
		c.Lead(a)
		b.Kill()
		fatal := harness.Change{Verb: harness.AddVoter, Member: "new"}
		require.ErrorIs(t, c.Make(forkContext(t), fatal, a), rpctypes.ErrUnhealthy)
		require.NoError(t, c.Make(forkContext(t), fatal, stock))
	})
}
