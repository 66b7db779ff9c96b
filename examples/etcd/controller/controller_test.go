package main

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
	"github.com/raftguard/raftguard/plan"
)

func TestTheLeaderIsReplacedThroughFaults(t *testing.T) {
	release, err := etcdrules.New("3.7.4")
	require.NoError(t, err)
	d := plan.Newcomer{Name: "d", PeerURLs: []string{"https://d.example:2380"}}
	goal := plan.Goal{Add: []plan.Newcomer{d}, Remove: []membership.ID{1}, Voters: 3}
	trial := membershiptest.Trial{Start: membershiptest.Sketch("leader up up"), Goal: goal, Histories: 100}
	require.NoError(t, trial.Run(func(fake *membershiptest.Fake) membershiptest.Reconcile {
		c := controller{cluster: fake, release: release, goal: goal, logf: func(string, ...any) {}}
		return c.step
	}))
}

func TestOnlyAGoalThatMakesNoSenseIsFinal(t *testing.T) {
	for _, row := range []struct {
		sketch string
		goal   plan.Goal
		final  bool
	}{
		{"leader", plan.Goal{Voters: -1}, true},
		{"leader learner:down", plan.Goal{Voters: 2}, false},
		{"leader up down", plan.Goal{Remove: []membership.ID{2}}, false},
		{"down", plan.Goal{}, false},
	} {
		fake, err := membershiptest.NewFake(membershiptest.Sketch(row.sketch))
		require.NoError(t, err)
		c := controller{cluster: fake, release: membership.RefuseWarnings(), goal: row.goal, logf: t.Logf}
		_, err = c.step()
		require.Error(t, err)
		require.Equal(t, row.final, errors.As(err, new(finalError)), err)
	}
}
