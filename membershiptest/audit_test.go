package membershiptest_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
	. "github.com/raftguard/raftguard/membershiptest"
)

func ExampleAudit() {
	// The rule under test lets a member go if at least three stay.
	report := Audit(membership.KindRemove, 5, func(c membership.Cluster, _ membership.ID) bool {
		return c.Counts().Voters > 3
	})
	fmt.Println(report)
	// Output:
	// of 4249 cases, 27 are fatal, 668 incautious and 895 over-strict
	// smallest fatal: remove 1 on Sketch("leader up up down down")
	//   raftguard: refused: removing a (1) would stop all writes
	//   d (4) and e (5) are down. Afterwards: 4 voters, quorum 3, 2 up.
	// smallest incautious: remove 1 on Sketch("up up down down no-leader")
	//   raftguard: refused: removing a (1) has to wait: the cluster cannot commit anything
	//   c (3) and d (4) are down. Now: 4 voters, quorum 3, 2 up.
	// smallest over-strict: remove 1 on Sketch("leader up")
	//   raftguard: allowed: removing a (1) keeps quorum
	//   Now: 2 voters, quorum 2, 2 up. Afterwards: 1 voter, quorum 1, 1 up. That is a tolerance of 0.
}

func TestSmallClustersComeOnceAndInOrderOfSize(t *testing.T) {
	var lines []string
	size := 1
	for c := range SmallClusters(gen.Effort(4, 5, 7)) {
		require.Contains(t, []int{size, size + 1}, len(c.Members()))
		size = len(c.Members())
		lines = append(lines, SketchOf(c))
	}
	assert.Equal(t, []string{"leader", "down no-leader", "unstarted no-leader", "leader up"}, lines[:4])
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(lines))), len(lines))
	for range SmallClusters(3) {
		break // it must stop when told to
	}
}

func always(answer bool) func(membership.Cluster, membership.ID) bool {
	return func(membership.Cluster, membership.ID) bool { return answer }
}

func TestAuditFindsTheSmallestCases(t *testing.T) {
	for kind, want := range map[membership.Kind][3]string{ // fatal, incautious, over-strict
		membership.KindRemove: {
			`remove 1 on Sketch("leader up down")`, `remove 1 on Sketch("up down no-leader")`, `remove 1 on Sketch("leader up")`,
		},
		membership.KindPromote: {
			`promote 2 on Sketch("leader learner:down")`, `promote 2 on Sketch("leader learner:up:lagging")`, `promote 2 on Sketch("leader learner:up")`,
		},
		membership.KindAddVoter: {
			`add-voter 2 on Sketch("leader")`, `add-voter 2 on Sketch("down no-leader")`, `add-voter 3 on Sketch("leader up")`,
		},
	} {
		lax, strict := Audit(kind, 3, always(true)), Audit(kind, 3, always(false))
		assert.Equal(t, want, [3]string{lax.Fatal[0].String(), lax.Incautious[0].String(), strict.OverStrict[0].String()})
		assert.Empty(t, slices.Concat(lax.OverStrict, strict.Fatal, strict.Incautious))
		assert.Equal(t, lax.Cases, len(lax.Fatal)+len(lax.Incautious)+len(strict.OverStrict), "each case is in one list")
	}
}

// The two share no arithmetic: one counts the cluster that results, and Check does not build it.
func TestAuditFindsNothingFatalInCheck(t *testing.T) {
	for kind, change := range map[membership.Kind]func(membership.ID) membership.Change{
		membership.KindAddVoter: membership.AddVoter, membership.KindPromote: membership.Promote,
		membership.KindDemote: membership.Demote, membership.KindRemove: membership.Remove,
	} {
		report := Audit(kind, 5, func(c membership.Cluster, id membership.ID) bool { return membership.Check(c, change(id)).Allowed() })
		assert.Equal(t, Report{Cases: report.Cases}, report)
	}
}

func TestAnAuditOfNothingDoesNotPass(t *testing.T) {
	assert.Contains(t, panicOf(func() { Audit(membership.KindJoint, 3, always(true)) }), "joint is not a change of one member")
	assert.Contains(t, panicOf(func() { Audit(membership.KindPromote, 1, always(true)) }), "no promote to audit")
}

func BenchmarkAudit(b *testing.B) {
	for range b.N {
		Audit(membership.KindRemove, 7, always(true))
	}
}
