package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/membership"
)

// These tests are of the opposite mistake: to doubt a cluster that is well.

// meanwhile repeats a step in the background. The function that it returns stops
// that, and says how many steps succeeded.
func meanwhile(t *testing.T, step func(context.Context) error) (stop func() int64) {
	ctx, cancel := context.WithCancel(t.Context())
	var succeeded atomic.Int64
	var wg sync.WaitGroup
	wg.Go(func() {
		for ctx.Err() == nil {
			stepCtx, cancelStep := context.WithTimeout(ctx, 2*time.Second)
			if step(stepCtx) == nil {
				succeeded.Add(1)
			}
			cancelStep()
		}
	})
	return func() int64 {
		cancel()
		wg.Wait()
		return succeeded.Load()
	}
}

func TestLiveAllowsHarmlessChangesUnderWrites(t *testing.T) {
	sampleReleases(t, func(t *testing.T, _, binary string) {
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 3, Settings: harness.Settings{"strict-reconfig-check": false}})
		c.CatchUp(c.Add(membership.Learner))
		client := c.Client(c.Member("b"))
		stop := meanwhile(t, func(ctx context.Context) error {
			_, err := client.Put(ctx, "load", "yes")
			return err
		})
		changes := []string{"stop b", "stop c", "remove c", "promote d", "transfer-leader b"}
		const questions = 200
		allowed := 0
		for i := range questions {
			line := fmt.Sprintf("check %s --endpoints %s", changes[i%len(changes)], c.Members[i%3].ClientURL)
			code, out := raftguardQuietly(t, "", strings.Fields(line)...)
			if assert.Zero(t, code, out) {
				allowed++
			}
		}

		// The leader goes after one transfer.
		stopLeader := strings.Fields("check stop a --endpoints " + c.Member("a").ClientURL)
		code, out := raftguard(t, "", stopLeader...)
		assert.Equal(t, 3, code)
		assert.Contains(t, out, "move-leader")
		c.Lead(c.Member("b"))
		code, _ = raftguard(t, "", stopLeader...)
		assert.Zero(t, code)

		writes := stop()
		assert.Positive(t, writes)
		t.Logf("%d of %d allowed, during %d writes", allowed, questions, writes)
	})
}

func TestLiveDuringLeaderMoves(t *testing.T) {
	sampleReleases(t, func(t *testing.T, _, binary string) {
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 3})
		turn := 0
		stop := meanwhile(t, func(ctx context.Context) error {
			time.Sleep(50 * time.Millisecond)
			turn++
			_, err := c.Client(c.Members[(turn-1)%3]).MoveLeader(ctx, uint64(c.Members[turn%3].ID))
			return err
		})
		observations := 200
		if *fullMatrix {
			observations = 1000
		}
		exits := map[int]int{}
		for i := range observations {
			code, out := raftguardQuietly(t, "", "status", "--endpoints", c.Members[i%3].ClientURL)
			exits[code]++
			assert.Contains(t, []int{0, 3}, code, out)
			if code != 0 {
				t.Log(out)
			}
		}
		moves := stop()
		assert.Positive(t, moves)
		assert.Greater(t, exits[0], observations*9/10)
		t.Logf("exit codes %v in %d observations, during %d moves", exits, observations, moves)
	})
}

// The followers' client ports cannot be reached, as through a tunnel to one member.
func TestLiveThroughOneTunnel(t *testing.T) {
	sampleReleases(t, func(t *testing.T, _, binary string) {
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 3, Relayed: true, Prepare: func(m *harness.Member) {
			m.Settings["advertise-client-urls"] = harness.FreeURL(t, false)
		}})
		check := func(member string) {
			code, out := raftguard(t, "", "status", "--endpoints", c.Member(member).ClientURL)
			assert.Contains(t, []int{0, 3}, code)
			assert.NotContains(t, out, "quorum lost")
			assert.NotContains(t, out, "force")
		}
		check("a")
		check("b")

		// Nor can their peer ports. They dial the leader, which is enough for raft.
		c.Member("b").CutOff()
		c.Member("c").CutOff()
		require.True(t, c.Writable(c.Member("b")))
		check("a")
		check("b")
	})
}

// BenchmarkStatus runs the two programs as a user would, on a healthy cluster of three.
func BenchmarkStatus(b *testing.B) {
	c := harness.Start(b, harness.Config{Binary: harness.Binary(b, harness.Latest), Voters: 3})
	ours := harness.Raftguard(b)
	theirs := harness.Etcdctl(b, harness.Latest)
	timeRun := func(program string, args ...string) time.Duration {
		cmd := exec.Command(program, args...)
		cmd.Env = []string{}
		start := time.Now()
		out, err := cmd.CombinedOutput()
		require.NoError(b, err, "%s", out)
		return time.Since(start)
	}
	for i, via := range []string{"leader", "follower"} {
		endpoints := "--endpoints=" + c.Members[i].ClientURL
		b.Run(via, func(b *testing.B) {
			// The two take turns, so that a noisy moment hits both.
			var ourTimes, theirTimes []time.Duration
			for b.Loop() {
				ourTimes = append(ourTimes, timeRun(ours, "status", endpoints))
				theirTimes = append(theirTimes, timeRun(theirs, "endpoint", "health", "--cluster", endpoints))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMilliseconds(ourTimes), "raftguard-ms")
			b.ReportMetric(medianMilliseconds(theirTimes), "etcdctl-ms")
		})
	}
}
