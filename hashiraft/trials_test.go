//go:build go1.25

package hashiraft

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/membership"
)

var trials = flag.Int("trials", 90, "how many trials to run")

// These two are not faults of one server.
const (
	staleConfiguration fault = "stale configuration" // a full store, since before the last change
	followersCut       fault = "cut between followers"
)

var faults = []fault{noFault, dead, lostRequests, lostReplies, hungStore, fullStore, staleConfiguration, followersCut, hungStateMachine}

// A score is a row of the table. raft itself makes every change, so it allows all that are fatal.
type score struct{ trials, fatal, fatalAllowed, harmlessWithheld int }

// Each trial breaks some servers, asks for a change at once, forces the change if
// it is not allowed, and tries writes.
func TestTrials(t *testing.T) {
	scores := map[fault]score{}
	for seed := range *trials {
		f := faults[seed%len(faults)]
		allowed, fatal := trial(t, f, rand.New(rand.NewPCG(uint64(seed), 0)))
		s := scores[f]
		s.trials++
		switch {
		case fatal && allowed:
			s.fatal++
			s.fatalAllowed++
			assert.Equal(t, hungStateMachine, f, "trial %d stopped writes", seed)
		case fatal:
			s.fatal++
		case !allowed:
			s.harmlessWithheld++
		}
		scores[f] = s
	}
	fatal := 0
	for _, f := range faults {
		t.Logf("%-22s %+v", f, scores[f])
		fatal += scores[f].fatal
	}
	assert.Positive(t, fatal, "the trials must include changes that stop writes")
}

func trial(t *testing.T, f fault, r *rand.Rand) (allowed, fatal bool) {
	voters := []string{"a", "ab", "abc", "abc", "abc", "abcd", "abcde", "abcde"}[r.IntN(8)]
	if f == followersCut && len(voters) < 3 {
		voters = "abc"
	}
	inCluster(t, voters, func(t *testing.T, c *cluster) {
		c.start("n")
		require.NoError(t, c.guard.AddNonvoter(c.ctx, "n", "n"))
		require.True(t, c.takesWrites())

		// As many voters as the cluster tolerates, and perhaps the non-voter.
		victims := voters[len(voters)/2+1:]
		if victims == "" || r.IntN(2) == 0 {
			victims += "n"
		}
		c.afflict(victims, f)

		ask, force := c.pickChange(voters, r)
		err := ask(c.briefly())
		allowed = err == nil || errors.Is(err, ErrMayCommit)
		if !allowed {
			if !errors.Is(err, errNoAnswer) {
				require.ErrorAs(t, err, new(*membership.VerdictError))
			}
			force()
		}
		time.Sleep(time.Second)
		fatal = !c.takesWrites()
		if f == hungStateMachine { // enough to fill its queue
			for i := 0; i < 50 && !fatal; i++ {
				fatal = !c.takesWrites()
			}
		}
	})
	return allowed, fatal
}

func (c *cluster) afflict(victims string, f fault) {
	for _, letter := range victims {
		if s := c.at(raft.ServerAddress(letter)); f == staleConfiguration {
			s.suffer(fullStore)
		} else {
			s.suffer(f)
		}
	}
	if f == staleConfiguration {
		require.NoError(c.tb, c.at("a").AddNonvoter("bystander", "bystander", 0, 0).Error())
	}
	if f == followersCut {
		pair := "bc"
		c.cut.Store(&pair)
	}
}

// pickChange returns one change, by the guard and by the bare library.
func (c *cluster) pickChange(voters string, r *rand.Rand) (ask func(context.Context) error, force func()) {
	a := c.at("a")
	id := raft.ServerID(voters[r.IntN(len(voters))])
	kinds := 8
	if len(voters) == 1 { // raft itself keeps its last voter
		kinds = 3
	}
	switch r.IntN(kinds) {
	case 0:
		id = "n"
	case 1:
		id = c.start("joiner").id
	case 2:
		id = "typo"
	case 3:
		return func(ctx context.Context) error { return c.guard.DemoteVoter(ctx, id) }, func() { a.DemoteVoter(id, 0, 0) }
	case 4:
		id = "b"
		fallthrough
	default:
		return func(ctx context.Context) error { return c.guard.RemoveServer(ctx, id) }, func() { a.RemoveServer(id, 0, 0) }
	}
	address := raft.ServerAddress(id)
	return func(ctx context.Context) error { return c.guard.AddVoter(ctx, id, address) }, func() { a.AddVoter(id, address, 0, 0) }
}

// guardedChange makes the nth of a round of changes to d that never ends.
func (c *cluster) guardedChange(n int, d *server) error {
	switch n % 4 {
	case 0:
		return c.guard.AddNonvoter(c.ctx, "d", d.transport.LocalAddr())
	case 1:
		return c.guard.AddVoter(c.ctx, "d", d.transport.LocalAddr())
	case 2:
		return c.guard.DemoteVoter(c.ctx, "d")
	}
	return c.guard.RemoveServer(c.ctx, "d")
}

func (c *cluster) bareChange(n int, d *server) error {
	switch a := c.at("a"); n % 4 {
	case 0:
		return a.AddNonvoter("d", d.transport.LocalAddr(), 0, 0).Error()
	case 1:
		return a.AddVoter("d", d.transport.LocalAddr(), 0, 0).Error()
	case 2:
		return a.DemoteVoter("d", 0, 0).Error()
	default:
		return a.RemoveServer("d", 0, 0).Error()
	}
}

func TestHarmlessChangesPass(t *testing.T) {
	inCluster(t, "abc", func(t *testing.T, c *cluster) {
		a, d := c.at("a"), c.start("d")
		c.guard.options.FormerMember = func(raft.ServerID) bool { return true }
		go func() {
			for c.ctx.Err() == nil && a.write() {
				time.Sleep(3 * time.Millisecond)
			}
		}()
		term := a.CurrentTerm()
		for i := range 200 {
			require.NoError(t, c.guardedChange(i, d), "change %d", i)
		}
		assert.Equal(t, term, a.CurrentTerm(), "there was an election")
	})
}

func BenchmarkChange(b *testing.B) {
	for _, fsync := range []bool{false, true} {
		for _, how := range []string{"bare", "guarded"} {
			b.Run(fmt.Sprintf("fsync=%v/%s", fsync, how), func(b *testing.B) {
				c := &cluster{tb: b, ctx: b.Context(), tcp: true}
				if fsync {
					c.dir = b.TempDir()
				}
				defer c.stop()
				c.found("abc")
				c.guard.options.FormerMember = func(raft.ServerID) bool { return true }
				d := c.start("d")
				change := c.bareChange
				if how == "guarded" {
					change = c.guardedChange
				}
				for i := 0; b.Loop(); i++ {
					require.NoError(b, change(i, d))
				}
			})
		}
	}
}
