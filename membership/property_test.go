package membership_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/raftguard/raftguard/internal/gen"
	. "github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

func TestMain(m *testing.M) { gen.Main(m, 2000, 4000, 20000) }

func forAll(t *testing.T, property func(t *rapid.T, c Cluster, ch Change, l Limits)) {
	t.Helper()
	rapid.Check(t, func(t *rapid.T) {
		c := gen.Cluster(t)
		property(t, c, gen.Change(t, c), gen.Limits(t))
	})
}

func TestAgreesWithNaiveReference(t *testing.T) {
	forAll(t, func(t *rapid.T, c Cluster, ch Change, l Limits) {
		outcome, reason := ask(c.State(), ch, l).answer()
		v := l.Check(c, ch)
		require.Equal(t, outcome, v.Outcome())
		require.Equal(t, reason, v.Reason())
	})
}

func TestAllowedLeavesLiveQuorum(t *testing.T) {
	forAll(t, func(t *rapid.T, c Cluster, ch Change, l Limits) {
		if l.Check(c, ch).Allowed() {
			next, err := c.Apply(ch)
			require.NoError(t, err)
			require.Equal(t, quorum.Held, next.Quorum().Status())
			require.Positive(t, next.Counts().Voters)
		}
	})
}

func TestTalliesAreThoseOfTheAppliedChange(t *testing.T) {
	forAll(t, func(t *rapid.T, c Cluster, ch Change, l Limits) {
		v := l.Check(c, ch)
		next, err := c.Apply(ch)
		if err != nil {
			require.Contains(t, malformedInOrder, Check(c, ch).Reason())
			next = c
		}
		require.Equal(t, c.Quorum(), v.Before())
		require.Equal(t, next.Quorum(), v.After())
	})
}

// settle gives the unknown facts of the chosen members the given values.
func settle(c Cluster, l Liveness, s Sync, chosen func(ID) bool) Cluster {
	return gen.Edit(c, func(state *State) {
		for i := range state.Members {
			m := &state.Members[i]
			if chosen(m.ID) && m.Presence() == LivenessUnknown {
				m.Liveness = l
			}
			if chosen(m.ID) && m.Sync == SyncUnknown {
				m.Sync = s
			}
		}
	})
}

func TestUnknownFacts(t *testing.T) {
	forAll(t, func(t *rapid.T, c Cluster, ch Change, l Limits) {
		v := l.Check(c, ch)
		if v.Outcome() != Undecided {
			require.Equal(t, v.Outcome(), l.Check(gen.Resolve(t, c), ch).Outcome())
			require.Empty(t, v.Probe())
			return
		}
		// It can go both ways, on the members to probe alone.
		probed := func(id ID) bool { return slices.Contains(v.Probe(), id) }
		require.Equal(t, Allowed, l.Check(settle(c, Up, CaughtUp, probed), ch).Outcome())
		require.Equal(t, Refused, l.Check(settle(c, Down, Lagging, probed), ch).Outcome())
	})
}

func TestComingUpNeverHurts(t *testing.T) {
	forAll(t, func(t *rapid.T, c Cluster, ch Change, l Limits) {
		better := gen.Edit(c, func(s *State) {
			s.Members[rapid.IntRange(0, len(s.Members)-1).Draw(t, "riser")].Liveness = Up
		})
		require.GreaterOrEqual(t, l.Check(better, ch).Outcome(), l.Check(c, ch).Outcome())
	})
}

func TestOrderIsIrrelevant(t *testing.T) {
	forAll(t, func(t *rapid.T, c Cluster, ch Change, l Limits) {
		shuffled := gen.Edit(c, func(s *State) { s.Members = rapid.Permutation(s.Members).Draw(t, "order") })
		require.Equal(t, c, shuffled)
		if ch.Kind() == KindJoint {
			reordered := Joint(rapid.Permutation(ch.Parts()).Draw(t, "parts")...)
			require.Equal(t, l.Check(c, ch).Reason(), l.Check(shuffled, reordered).Reason())
		}
	})
}

func scribble(s State) {
	for i := range s.Members {
		clear(s.Members[i].PeerURLs)
	}
	clear(s.Members)
	clear(s.Removed)
	clear(s.Alarms)
}

func TestNothingIsMutatedOrAliased(t *testing.T) {
	forAll(t, func(t *rapid.T, original Cluster, ch Change, _ Limits) {
		want := gen.Must(json.Marshal(original))
		input := original.State()
		slices.Reverse(input.Members)
		first := input.Members[0].ID
		c := gen.Must(Build(input))
		require.Equal(t, first, input.Members[0].ID)

		scribble(input)
		scribble(c.State())
		scribble(State{Members: c.Members()})
		m, _ := c.Member(first)
		clear(m.PeerURLs)
		clear(ch.Parts())
		c.AssumeUp()
		if next, err := c.Apply(ch); err == nil {
			again := gen.Must(c.Apply(ch))
			scribble(next.State())
			require.Equal(t, again, next)
		}
		require.JSONEq(t, string(want), string(gen.Must(json.Marshal(c))))
	})
}

func TestSnapshotsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := gen.Cluster(t)
		var read Cluster
		require.NoError(t, json.Unmarshal(gen.Must(json.Marshal(c)), &read))
		require.Equal(t, c, read)
	})
}

func TestProseIsCompleteAndPrintable(t *testing.T) {
	forAll(t, func(t *rapid.T, c Cluster, ch Change, l Limits) {
		v := l.Check(c, ch)
		require.NotEmpty(t, v.Explanation())
		require.Equal(t, v.Allowed(), v.Remedy() == "")
		require.Equal(t, v.Allowed(), v.Err() == nil)
		text := v.String() + v.Explanation() + v.Remedy()
		for _, w := range v.Warnings() {
			text += w.Message
		}
		require.Equal(t, -1, strings.IndexFunc(text, unicode.IsControl), text)
	})
}
