package diagnose_test

import (
	"fmt"
	"log"
	"math/bits"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/internal/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

func TestMain(m *testing.M) { gen.Main(m, 300, 2000, 10000) }

func TestFindings(t *testing.T) {
	for sketch, want := range map[string]string{
		"leader up up":                      "",
		"leader":                            "no-tolerance[]",
		"leader up up up":                   "even-voters[]",
		"leader up down":                    "voter-down[3] no-tolerance[]",
		"leader up unstarted":               "voter-unstarted[3] no-tolerance[]",
		"up up up no-leader":                "no-leader[]",
		"up unknown unknown":                "quorum-uncertain[2 3]",
		"up down down no-leader nospace":    "quorum-lost[2 3] no-leader[] alarm[1] voter-down[2 3]",
		"leader:name=x up:name=x up":        "duplicate-name[1 2]",
		"leader:zone=x up:zone=x up:zone=y": "zone-loss[1 2]",

		"leader up up learner:unstarted learner:unstarted learner:down learner:up:lagging learner:up learner:unknown": "" +
			"learner-unstarted[4 5] learner-down[6] learner-lagging[7] learner-ready[8]",
	} {
		var got []string
		for _, f := range gen.Must(diagnose.Examine(gen.Sketch(sketch))).Findings {
			got = append(got, fmt.Sprintf("%s%v", f.Code, f.Members))
		}
		assert.Equal(t, want, strings.Join(got, " "), sketch)
	}
}

func TestGivenFindingsTakeTheirPlace(t *testing.T) {
	given := []diagnose.Finding{
		{Code: "our-own", Message: "last"},
		{Code: diagnose.KnownError, Message: "one"},
		{Code: diagnose.VoterDown, Message: "more exact"},
		{Code: diagnose.KnownError, Message: "two"},
		{Code: diagnose.TwoClusters, Message: "first"},
	}
	report := gen.Must(diagnose.Options{Findings: given}.Examine(gen.Sketch("leader up down")))
	var got []string
	for _, f := range report.Findings {
		got = append(got, f.Message)
	}
	assert.Equal(t, []string{"first", "one", "two", "more exact", "one more failure would stop all writes", "last"}, got)
	assert.Equal(t, "last", given[0].Message, "the caller's slice is left alone")
}

func TestAnUnknownPlatform(t *testing.T) {
	_, err := diagnose.Options{Platform: "k4s"}.Examine(gen.Sketch("leader"))
	require.ErrorIs(t, err, membership.ErrInvalid)
}

func TestAnAlarmOutlivesItsMember(t *testing.T) {
	c := gen.Must(gen.Sketch("up leader up up nospace").Apply(membership.Remove(1)))
	findings := gen.Must(diagnose.Examine(c)).Findings
	require.Len(t, findings, 2)
	assert.Equal(t, diagnose.OrphanAlarm, findings[1].Code)
	assert.Equal(t, []membership.ID{1}, findings[1].Members)
}

func TestForceFrom(t *testing.T) {
	for sketch, want := range map[string]membership.ID{
		"up:index=7 up:index=9 down:index=99 down down": 2,
		"up:index=9 up:index=9 down down down":          1,
		"down down up:index=5 learner:up:index=99":      3,
		"up down":                         1,
		"up:index=9 up down down down":    0,
		"down learner:up:index=9":         0,
		"up:index=0 up:index=0 down down": 1,
	} {
		assert.Equal(t, want, gen.Must(diagnose.Examine(gen.Sketch(sketch))).Recovery.ForceFrom, sketch)
	}
}

func TestTheOrderOfAdvice(t *testing.T) {
	report := gen.Must(diagnose.Examine(gen.Sketch("up:index=1 up:index=2 down down down no-leader nospace")))
	rest := report.Findings[0].Message + strings.Join(report.Recovery.Steps, "\n")
	for _, phrase := range []string{
		"membership change or leader transfer", "bring back at least 1", "free space", "alarm disarm",
		"last resort", "acknowledged writes may be lost", "back up", "from b (2)", "--force-new-cluster", "--cluster-reset",
	} {
		var found bool
		_, rest, found = strings.Cut(rest, phrase)
		require.True(t, found, phrase)
	}
}

func TestAdviceIsSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := gen.Cluster(t)
		report := gen.Must(diagnose.Examine(c))
		for _, f := range report.Findings {
			require.NotEmpty(t, f.Remedy)
			require.NotContains(t, f.Message+f.Remedy, "force")
			require.NotContains(t, f.Message+f.Remedy, "\x1b")
		}
		r := report.Recovery
		require.Equal(t, c.Quorum().Status() == quorum.Lost, r != nil)
		if r == nil {
			return
		}
		if m, ok := c.Member(r.ForceFrom); ok {
			require.True(t, m.Role.Votes() && m.Liveness == membership.Up)
		}
		require.Equal(t, fewestToRevive(c), r.Revive)
	})
}

func fewestToRevive(c membership.Cluster) int {
	fewest := len(c.Members())
	for set := range uint(1) << fewest {
		revived := gen.Edit(c, func(s *membership.State) {
			for i := range s.Members {
				if set>>i&1 == 1 {
					s.Members[i].Liveness = membership.Up
				}
			}
		})
		if revived.Quorum().Status() == quorum.Held {
			fewest = min(fewest, bits.OnesCount(set))
		}
	}
	return fewest
}

func TestZeroCluster(t *testing.T) {
	_, err := diagnose.Examine(membership.Cluster{})
	require.ErrorIs(t, err, membership.ErrInvalid)
}

func ExampleExamine() {
	c, err := membership.New(
		membership.Member{ID: 1, Name: "a", Role: membership.Voter, Started: true, Liveness: membership.Up},
		membership.Member{ID: 2, Name: "b", Role: membership.Voter, Started: true, Liveness: membership.Down},
	)
	if err != nil {
		log.Fatal(err)
	}
	report, err := diagnose.Examine(c)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Findings[0].Code)
	fmt.Println(report.Recovery.Steps[0])
	// Output:
	// quorum-lost
	// bring back at least 1 of these voters, with the data they had: b (2)
}
