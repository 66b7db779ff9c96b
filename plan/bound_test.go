package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membershiptest"
	"github.com/raftguard/raftguard/plan"
	"github.com/raftguard/raftguard/quorum"
)

// The search stops at the first route that meets its two bounds. If they are too
// hopeful it only gets slow, which no plan shows. Where nothing is in the way, they must be exact.
func TestTheBoundsOfTheSearchAreExact(t *testing.T) {
	for _, row := range []struct {
		sketch, goal, options string
		up, down              int // the voters at the goal
	}{
		{"leader up up", "+d +e", "", 5, 0},
		{"leader up learner:up learner:up:lagging learner:unstarted", "^3 ^4 ^5", "", 5, 0},
		{"leader up up up up down unknown learner:up", "-2 -6 -7 -8", "", 4, 0},
		{"leader up up up up down unknown", "-2", "", 4, 2},
		{"leader up up", "-1", "", 2, 0},
		{"leader:down up up", "-1", "", 2, 0},
		{"leader up up", "*1", "", 3, 0},
		{"leader up up", "*2 *3", "", 3, 0},
		{"leader:down up up", "*1", "", 3, 0},
		{"leader up up down down learner:down", "*4 *6", "", 4, 1},
		{"leader up up", ">2=9", "", 3, 0},
		{"leader up up", ">2=9", "restarted=2", 3, 0},
		{"leader", ">1=9", "", 1, 0},
		{"leader up up", "+d +e -2 -3", "joint", 3, 0},
		{"leader up up", "-3", "joint", 2, 0},
	} {
		c, goal, options := membershiptest.Sketch(row.sketch), goalOf(row.goal), optionsOf(row.options)
		steps, voters, err := plan.Bounds(c, goal, options)
		require.NoError(t, err)
		assert.Len(t, gen.Must(plan.Make(c, goal, options)).Steps, steps, row)
		assert.Equal(t, quorum.Tally{Up: row.up, Down: row.down}, voters, row)
	}
}
