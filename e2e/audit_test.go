package e2e

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/types"
	etcd "go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.uber.org/zap"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
)

// etcdsView returns what etcd's own functions know of a cluster. To them, a member with a name has started.
func etcdsView(c membership.Cluster) *etcd.RaftCluster {
	var members []*etcd.Member
	for _, m := range c.Members() {
		members = append(members, &etcd.Member{
			ID:             types.ID(m.ID),
			RaftAttributes: etcd.RaftAttributes{IsLearner: m.Role == membership.Learner},
			Attributes:     etcd.Attributes{Name: m.Name},
		})
	}
	return etcd.NewClusterFromMembers(zap.NewNop(), 1, members)
}

// An audited function of etcd's, with what the manual says of it.
type audited struct {
	kind     membership.Kind
	verb     harness.Verb
	isReady  func(*etcd.RaftCluster, uint64) bool
	counts   [4]int // cases, fatal, incautious, over-strict
	smallest string
	// answers are a server's errors for the smallest fatal case, by how the member
	// went down. Where there is no error, writes stop.
	answers map[outage]string
}

type outage string

const (
	killed outage = "killed"
	frozen outage = "frozen"
)

var auditedFunctions = map[string]audited{
	"IsReadyToAddVotingMember": {
		kind: membership.KindAddVoter, verb: harness.AddVoter,
		isReady:  func(c *etcd.RaftCluster, _ uint64) bool { return c.IsReadyToAddVotingMember() },
		counts:   [4]int{5324, 452, 1578, 0},
		smallest: `add-voter 2 on Sketch("leader")`,
		answers:  map[outage]string{"": ""},
	},
	"IsReadyToPromoteMember": {
		kind: membership.KindPromote, verb: harness.Promote,
		isReady:  (*etcd.RaftCluster).IsReadyToPromoteMember,
		counts:   [4]int{15568, 1060, 10218, 0},
		smallest: `promote 2 on Sketch("leader learner:down")`,
		answers:  map[outage]string{killed: "", frozen: ""},
	},
	"IsReadyToRemoveVotingMember": {
		kind: membership.KindRemove, verb: harness.Remove,
		isReady:  (*etcd.RaftCluster).IsReadyToRemoveVotingMember,
		counts:   [4]int{32746, 598, 11868, 0},
		smallest: `remove 1 on Sketch("leader up down")`,
		answers:  map[outage]string{killed: "unhealthy cluster", frozen: ""},
	},
}

// These functions are not etcd's only checks, so the smallest fatal case is then
// put to a server of the same release, with its default settings.
func TestAuditOfEtcdsFunctions(t *testing.T) {
	t.Parallel()
	for name, a := range auditedFunctions {
		report := membershiptest.Audit(a.kind, 7, func(c membership.Cluster, id membership.ID) bool {
			return a.isReady(etcdsView(c), uint64(id))
		})
		t.Logf("%s: %v", name, report)
		found := [4]int{report.Cases, len(report.Fatal), len(report.Incautious), len(report.OverStrict)}
		assert.Equal(t, a.counts, found, name)
		require.Equal(t, a.smallest, report.Fatal[0].String())

		for how, want := range a.answers {
			t.Run(name+"/"+string(how), func(t *testing.T) {
				t.Parallel()
				fatal := report.Fatal[0]
				c := startSketched(t, fatal.Cluster, how)
				subject, _ := fatal.Cluster.Member(fatal.Change.ID())
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
				defer cancel()
				err := c.Make(ctx, harness.Change{Verb: a.verb, Member: subject.Name}, c.Members[0])
				if errors.Is(err, rpctypes.ErrStopped) { // a member that removes itself may stop before it answers
					err = nil
				}
				if want == "" {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, want)
				}
				assert.Equal(t, err != nil, c.TakesWrites(), "writes go on")
			})
		}
	}
}

// startSketched runs a small cluster whose members are up or down. It has the same names as the sketch.
func startSketched(t *testing.T, sketch membership.Cluster, how outage) *harness.Cluster {
	c := harness.Start(t, harness.Config{Binary: harness.Binary(t, harness.Latest), Voters: sketch.Counts().Voters})
	c.AgeLinks()
	for range sketch.Counts().Learners {
		c.CatchUp(c.Add(membership.Learner))
	}
	for _, m := range sketch.Members() {
		switch {
		case m.Liveness == membership.Up:
		case how == frozen:
			c.Member(m.Name).Freeze()
		default:
			c.Member(m.Name).Kill()
		}
	}
	time.Sleep(3 * time.Second) // for etcd to notice, if it is going to
	return c
}
