package evidence_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/internal/etcd/evidence"
	"github.com/raftguard/raftguard/membership"
)

// These tests are for the facts that no text holds, and only an observer hands in.
// Those of package etcdview cover the rest.

type fact func(*evidence.Set)

// observed returns a list of so many voters, with the IDs 1 and up, and the facts.
func observed(voters int, facts ...fact) *evidence.Set {
	var list evidence.List
	for id := range membership.ID(voters) {
		list.Members = append(list.Members, evidence.Member{ID: id + 1, Started: true, Role: membership.Voter})
	}
	set := &evidence.Set{}
	set.AddList(list)
	for _, add := range facts {
		add(set)
	}
	return set
}

func names(id, leader membership.ID) fact {
	return func(s *evidence.Set) {
		s.AddStatus(evidence.Status{ID: id, Leader: leader, NoLeader: leader == 0, Term: 2, Index: membership.IndexAt(9)})
	}
}

func runs(id membership.ID) fact {
	return func(s *evidence.Set) { s.AddRunning(evidence.Running{ID: id, Index: membership.IndexAt(7)}) }
}

func silent(id membership.ID) fact {
	return func(s *evidence.Set) { s.AddFailure(evidence.Failure{ID: id, Cause: evidence.Silent}) }
}

func proved(id membership.ID) fact {
	return func(s *evidence.Set) { s.AddProof(evidence.Proof{ID: id, Outcome: evidence.Passed}) }
}

func TestObservedLiveness(t *testing.T) {
	for name, row := range map[string]struct {
		set  *evidence.Set
		want string
	}{
		"a restarted survivor votes":     {observed(3, runs(1), silent(2), silent(3)), "up down down no-leader"},
		"so do two of five":              {observed(5, runs(1), runs(2), silent(3), silent(4), silent(5)), "up up down down down no-leader"},
		"a majority may have a leader":   {observed(3, runs(1), runs(2), silent(3)), "unknown unknown down"},
		"unless one says it has none":    {observed(3, runs(1), names(2, 0), silent(3)), "up up down no-leader"},
		"those not asked may have one":   {observed(3, runs(1)), "up unknown unknown"},
		"a peer port is no proof":        {observed(3, names(1, 1), names(2, 1), runs(3)), "up up unknown"},
		"a proof is":                     {observed(3, names(1, 1), runs(3), proved(3)), "up unknown up"},
		"one that was not asked again":   {observed(3, proved(3), names(1, 1), names(2, 1)), "up up up"},
		"a failure beside its own proof": {observed(3, names(1, 1), proved(3), silent(3)), "up unknown up"},
		"a failure of no member":         {observed(3, names(1, 1), names(2, 1), names(3, 1), silent(0)), "up up up"},
		"leadership has just moved":      {observed(3, names(1, 1), names(2, 2), proved(1), proved(2)), "unknown up unknown"},
	} {
		result, err := row.set.Weigh(evidence.Options{})
		require.NoError(t, err, name)
		var words []string
		for _, m := range result.Cluster.Members() {
			words = append(words, m.Liveness.String())
		}
		if result.Cluster.State().NoLeader {
			words = append(words, "no-leader")
		}
		assert.Equal(t, row.want, strings.Join(words, " "), name)
		assert.False(t, result.Historic, name)
	}

	_, err := observed(3, names(1, 1), names(2, 2)).Weigh(evidence.Options{})
	require.ErrorContains(t, err, "two leaders in one term", "with no proof, nothing shows that they are one cluster")
}

func TestARestartedSurvivorsIndexIsItsOwn(t *testing.T) {
	result := gen.Must(observed(3, silent(1), runs(1), silent(2), silent(3)).Weigh(evidence.Options{}))
	assert.Equal(t, membership.IndexAt(7), result.Cluster.Members()[0].Index)
	assert.Empty(t, result.Notes)
}

func TestCutsAndAPendingChange(t *testing.T) {
	set := observed(3)
	assert.False(t, gen.Must(set.Weigh(evidence.Options{})).Cluster.State().ChangePending)

	set.AddPendingChange()
	for _, cut := range []membership.Cut{{2, 3}, {1, 1}, {1, 9}, {9, 1}} {
		set.AddCut(cut[0], cut[1])
	}
	state := gen.Must(set.Weigh(evidence.Options{})).Cluster.State()
	assert.True(t, state.ChangePending)
	assert.Equal(t, []membership.Cut{{2, 3}}, state.Cuts, "a cut is between two members")
}

// Memory follows the size of the cluster, whatever the input holds.
func TestEveryKindOfFactIsBounded(t *testing.T) {
	for name, add := range map[string]func(*evidence.Set, membership.ID){
		"statuses": func(s *evidence.Set, id membership.ID) { s.AddStatus(evidence.Status{ID: id}) },
		"changes":  func(s *evidence.Set, id membership.ID) { s.AddChange(evidence.Change{ID: id, Action: evidence.Added}) },
		"lists": func(s *evidence.Set, id membership.ID) {
			s.AddList(evidence.List{Members: []evidence.Member{{ID: 1}, {ID: id + 1}}})
		},
		"writers": func(s *evidence.Set, id membership.ID) {
			s.AddLogEvent(&evidence.LogEvent{Kind: evidence.Campaigned, Writer: id})
		},
		"peers": func(s *evidence.Set, id membership.ID) {
			s.AddLogEvent(&evidence.LogEvent{Kind: evidence.PeerActive, Peer: id})
		},
		"removals": func(s *evidence.Set, id membership.ID) {
			s.AddLogEvent(&evidence.LogEvent{Kind: evidence.MemberRemoved, Peer: id})
		},
	} {
		var set evidence.Set
		for id := range membership.ID(17 * membership.MaxMembers) {
			add(&set, id+1)
			if id < membership.MaxMembers {
				require.NoError(t, set.Err(), name)
			}
		}
		require.ErrorContains(t, set.Err(), "over 1,000 members", name)
	}
}

func TestNotesAreFewAndNotRepeated(t *testing.T) {
	set := observed(1)
	for line := range 40 {
		at := evidence.Place{Line: 1 + line/2}
		set.AddFailure(evidence.Failure{At: at, Endpoint: fmt.Sprint("host:", line)})
	}
	notes := gen.Must(set.Weigh(evidence.Options{})).Notes
	require.Len(t, notes, 12)
	assert.Contains(t, notes[11], "line 12:")
}
