package quorum_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	raftquorum "go.etcd.io/raft/v3/quorum"
	"pgregory.net/rapid"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/quorum"
)

func TestMain(m *testing.M) { gen.Main(m, 1000, 2000, 20000) }

func TestTally(t *testing.T) {
	for _, row := range []struct {
		tally                        quorum.Tally
		quorum, tolerance, shortfall int
		status                       quorum.Status
	}{
		{quorum.Tally{}, 1, 0 - 1, 1, quorum.Lost},
		{quorum.Tally{Up: 1}, 1, 0, 0, quorum.Held},
		{quorum.Tally{Up: 1, Down: 1}, 2, 1 - 2, 1, quorum.Lost},
		{quorum.Tally{Up: 1, Unknown: 1}, 2, 1 - 2, 1, quorum.Uncertain},
		{quorum.Tally{Up: 4}, 3, 4 - 3, 0, quorum.Held},
		{quorum.Tally{Up: 1, Down: 3, Unknown: 1}, 3, 1 - 3, 2, quorum.Lost},
		// A negative count must not shrink the quorum into reach.
		{quorum.Tally{Up: 2, Down: -1}, 1, -1, 1, quorum.Lost},
		{quorum.Tally{Up: -1, Unknown: 5}, 3, -1, 1, quorum.Lost},
		{quorum.Tally{Up: 1, Unknown: -9}, 1, -1, 1, quorum.Lost},
	} {
		got := row.tally
		assert.Equal(t, []int{row.quorum, row.tolerance, row.shortfall}, []int{got.Quorum(), got.Tolerance(), got.Shortfall()}, "%+v", got)
		assert.Equal(t, row.status, got.Status(), "%+v", got)
	}
}

func TestConfig(t *testing.T) {
	unsure, lost := quorum.Tally{Unknown: 5}, quorum.Tally{Up: 1, Down: 2}
	c := quorum.Config{Incoming: lost, Outgoing: unsure}
	assert.Equal(t, unsure, c.Weakest())
	assert.Equal(t, quorum.Lost, c.Status(), "the half that is lost is not the weakest")
	assert.Equal(t, 3, c.Shortfall())

	tie := quorum.Config{Incoming: quorum.Tally{Up: 3}, Outgoing: quorum.Tally{Up: 4}}
	assert.Equal(t, tie.Incoming, tie.Weakest())
	assert.Equal(t, quorum.Lost, quorum.Config{}.Status())
	assert.Equal(t, "lost uncertain held Status(3)", fmt.Sprint(quorum.Lost, quorum.Uncertain, quorum.Held, quorum.Status(3)))
}

// An up voter is a yes to raft, a down one a no, and an unknown one silence.
func TestAgainstRaft(t *testing.T) {
	results := map[raftquorum.VoteResult]quorum.Status{
		raftquorum.VoteWon: quorum.Held, raftquorum.VoteLost: quorum.Lost, raftquorum.VotePending: quorum.Uncertain,
	}
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.Uint64Range(1, 8)
		votes := rapid.MapOf(id, rapid.Bool()).Draw(t, "votes")
		half := func(least int) (raftquorum.MajorityConfig, quorum.Tally) {
			set, tally := raftquorum.MajorityConfig{}, quorum.Tally{}
			for _, v := range rapid.SliceOfNDistinct(id, least, 7, rapid.ID).Draw(t, "half") {
				set[v] = struct{}{}
				switch up, known := votes[v]; {
				case up:
					tally.Up++
				case known:
					tally.Down++
				default:
					tally.Unknown++
				}
			}
			return set, tally
		}
		var theirs raftquorum.JointConfig
		var ours quorum.Config
		theirs[0], ours.Incoming = half(1)
		theirs[1], ours.Outgoing = half(0)

		require.Equal(t, results[theirs.VoteResult(votes)], ours.Status())
		require.Equal(t, fewestFatalFailures(theirs, votes)-1, max(ours.Tolerance(), -1))
	})
}

// fewestFatalFailures tries every set of failures, and asks raft about each.
func fewestFatalFailures(config raftquorum.JointConfig, votes map[uint64]bool) int {
	fewest := 9
	for set := range 1 << 8 {
		left, failures := map[uint64]bool{}, 0
		for id := uint64(1); id <= 8; id++ {
			fails := set>>(id-1)&1 == 1
			if left[id] = votes[id] && !fails; fails {
				failures++
			}
		}
		if failures < fewest && config.VoteResult(left) != raftquorum.VoteWon {
			fewest = failures
		}
	}
	return fewest
}

func TestStricterThanRaftOnNoVoters(t *testing.T) {
	assert.Equal(t, raftquorum.VoteWon, raftquorum.MajorityConfig{}.VoteResult(nil))
	assert.Equal(t, quorum.Lost, quorum.Tally{}.Status())
}

func ExampleTally() {
	t := quorum.Tally{Up: 2, Down: 2, Unknown: 1}
	fmt.Println(t.Status(), t.Quorum(), t.Tolerance(), t.Shortfall())
	// Output: uncertain 3 -1 1
}

func TestACountThatShowsNothing(t *testing.T) {
	healthy, lost := quorum.Tally{Up: 3}, quorum.Tally{Down: 3}
	for _, c := range []quorum.Config{{Incoming: healthy, Incomplete: true}, {Incoming: healthy, Partitioned: true}} {
		assert.Equal(t, quorum.Uncertain, c.Status())
		assert.Equal(t, -1, c.Tolerance())
		c.Incoming = lost
		assert.Equal(t, quorum.Uncertain, c.Status())
		assert.Equal(t, -2, c.Tolerance())
	}
}
