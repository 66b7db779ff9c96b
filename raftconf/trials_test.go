//go:build go1.25

package raftconf

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/dev/gen"
)

var trials = flag.Int("trials", 0, "how many trials to run, in place of the usual sample")

// These two are not faults of one node.
const (
	staleConfiguration fault = "stale configuration" // a full store, since before the last change
	followersCut       fault = "cut between followers"
)

var faults = []fault{noFault, dead, lostRequests, lostReplies, hungStore, fullStore, staleConfiguration, followersCut, hungStateMachine}

// A score is a row of the table. raft itself proposes every change, so it allows all that are fatal.
type score struct{ trials, fatal, fatalAllowed, harmlessWithheld int }

// Each trial breaks some members, asks for a change at once, forces the change if
// it is not allowed, and tries writes.
func TestTrials(t *testing.T) {
	n := *trials
	if n == 0 {
		n = gen.Effort(18, 45, 180)
	}
	scores := map[fault]score{}
	for seed := range n {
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
	const learner, stranger, bystander = 6, 7, 8
	s := settings{voters: []int{1, 2, 3, 3, 3, 4, 5, 5}[r.IntN(8)], stepsDown: r.IntN(4) > 0}
	if f == followersCut {
		s.voters = max(s.voters, 3)
	}
	inGroup(t, s, func(t *testing.T, g *group) {
		g.start(learner)
		require.NoError(t, g.propose(fmt.Sprint("l", learner)))
		require.True(t, g.takesWrites())

		// As many voters as the group tolerates, and perhaps the learner.
		var victims []uint64
		for id := range (s.voters - 1) / 2 {
			victims = append(victims, uint64(s.voters-id))
		}
		if len(victims) == 0 || r.IntN(2) == 0 {
			victims = append(victims, learner)
		}
		for _, id := range victims {
			if f == staleConfiguration {
				g.node(id).suffer(fullStore)
			} else {
				g.node(id).suffer(f)
			}
		}
		if f == staleConfiguration {
			require.NoError(t, g.propose(fmt.Sprint("l", bystander)))
		}
		if f == followersCut {
			g.cut.Store(&[2]uint64{2, 3})
		}

		voter := 1 + r.IntN(s.voters)
		changes := []string{fmt.Sprint("v", learner), fmt.Sprint("v", stranger), fmt.Sprint("l", stranger)}
		if s.voters > 1 { // raft panics if its last voter goes
			changes = append(changes, "r1", "r2", fmt.Sprint("r", voter), fmt.Sprint("l", voter), fmt.Sprintf("v%d r%d", learner, voter))
		}
		change := changes[r.IntN(len(changes))]

		ctx, cancel := context.WithTimeout(g.ctx, 10*time.Second)
		defer cancel()
		proposed := false
		g.node(1).proposer.node = hookedNode{g.node(1).Node, func(propose func() error) error {
			proposed = true
			return propose()
		}}
		err := g.node(1).proposer.Propose(ctx, message(change, auto))
		if !proposed {
			verdictIn(t, err)
			require.NoError(t, g.node(1).ProposeConfChange(ctx, message(change, auto)))
		}
		time.Sleep(time.Second)
		allowed = proposed
		fatal = !g.takesWrites()
	})
	return allowed, fatal
}

// round is five changes that bring a group of three back to where it was.
var round = []string{"l4", "v4", "l4", "v4", "r4"}

func TestHarmlessChangesPass(t *testing.T) {
	inGroup(t, settings{voters: 3, disk: time.Millisecond}, func(t *testing.T, g *group) {
		g.start(4)
		g.wg.Go(func() {
			for g.node(1).Propose(g.ctx, []byte("load")) == nil {
				time.Sleep(3 * time.Millisecond)
			}
		})
		for i := range gen.Effort(20, 200, 200) {
			require.NoError(t, g.propose(round[i%len(round)]), "change %d", i)
		}
	})
}

// A bare change waits on a channel for the leader to apply it, as an application would.
func BenchmarkChange(b *testing.B) {
	for _, fsync := range []bool{false, true} {
		b.Run(fmt.Sprintf("fsync=%v/bare", fsync), func(b *testing.B) {
			g := newGroup(b, settings{voters: 3, fsync: fsync})
			g.start(4)
			changed := make(chan struct{})
			g.node(1).changed.Store(&changed)
			for i := 0; b.Loop(); i++ {
				require.NoError(b, g.node(1).ProposeConfChange(g.ctx, message(round[i%len(round)], auto)))
				<-changed
			}
		})
		b.Run(fmt.Sprintf("fsync=%v/guarded", fsync), func(b *testing.B) {
			g := newGroup(b, settings{voters: 3, fsync: fsync})
			g.start(4)
			for i := 0; b.Loop(); i++ {
				require.NoError(b, g.propose(round[i%len(round)]))
			}
		})
	}
}
