// Package bench measures raftguard beside the code that it replaces. Run it
// with scripts/bench.
package bench

import (
	"bytes"
	"fmt"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/types"
	etcd "go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/raft/v3/confchange"
	"go.etcd.io/raft/v3/tracker"
	"go.uber.org/zap"

	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
	"github.com/raftguard/raftguard/plan"
	"github.com/raftguard/raftguard/raftconf"
)

const fiveAndALearner = "leader up up up up learner:up"

func BenchmarkPromote(b *testing.B) {
	c := membershiptest.Sketch(fiveAndALearner)
	members := c.Members()
	var theirs []*etcd.Member
	var peers []etcdrules.Peer
	for _, m := range members {
		peers = append(peers, etcdrules.Peer{
			ID:           m.ID,
			Name:         m.Name,
			PeerURLs:     m.PeerURLs,
			IsLearner:    m.Role == membership.Learner,
			Match:        100,
			RecentActive: true,
		})
		theirs = append(theirs, &etcd.Member{
			ID:             types.ID(m.ID),
			RaftAttributes: etcd.RaftAttributes{PeerURLs: m.PeerURLs, IsLearner: m.Role == membership.Learner},
			Attributes:     etcd.Attributes{Name: m.Name, ClientURLs: m.PeerURLs},
		})
	}
	cluster := etcd.NewClusterFromMembers(zap.NewNop(), 1, theirs)
	dead := membershiptest.Sketch("leader up up up up learner:down")

	b.Run("etcd", func(b *testing.B) {
		for b.Loop() {
			must(b, cluster.IsReadyToPromoteMember(6))
		}
	})
	b.Run("allowed", func(b *testing.B) {
		for b.Loop() {
			must(b, membership.Check(c, membership.Promote(6)).Allowed())
		}
	})
	b.Run("refused", func(b *testing.B) {
		for b.Loop() {
			must(b, !membership.Check(dead, membership.Promote(6)).Allowed())
		}
	})
	b.Run("built", func(b *testing.B) {
		for b.Loop() {
			c, _ := membership.New(members...)
			must(b, membership.Check(c, membership.Promote(6)).Allowed())
		}
	})
	b.Run("fork", func(b *testing.B) {
		for b.Loop() {
			d, _ := etcdrules.Barrier{Leader: 1, Index: 100, Peers: peers}.Judge(membership.Promote(6))
			must(b, d.Verdict.Allowed())
		}
	})
}

func BenchmarkJoint(b *testing.B) {
	c := membershiptest.Sketch(fiveAndALearner + " learner:up")
	swap := membership.Joint(membership.Promote(6), membership.Promote(7), membership.Remove(4), membership.Remove(5))
	cc := gen.Must(raftconf.ToConfChange(c, swap))
	changer := confchange.Changer{Tracker: tracker.MakeProgressTracker(256, 0), LastIndex: 10}
	var err error
	changer.Tracker.Config, changer.Tracker.Progress, err = confchange.Restore(changer, gen.Must(raftconf.ToConfState(c)))
	must(b, err == nil)

	b.Run("raft", func(b *testing.B) {
		for b.Loop() {
			_, _, err := changer.EnterJoint(true, cc.Changes...)
			must(b, err == nil)
		}
	})
	b.Run("raftguard", func(b *testing.B) {
		for b.Loop() {
			must(b, membership.Check(c, swap).Allowed())
		}
	})
}

func BenchmarkPlan(b *testing.B) {
	for _, n := range []int{9, 90} {
		c := membershiptest.Sketch("leader" + string(bytes.Repeat([]byte(" up"), n-1)))
		var goal plan.Goal
		for i, m := range c.Members() {
			goal.Remove = append(goal.Remove, m.ID)
			goal.Add = append(goal.Add, plan.Newcomer{Name: fmt.Sprint("new", i), PeerURLs: []string{gen.URL(1000 + i)}})
		}
		b.Run(fmt.Sprint("members", n), func(b *testing.B) {
			for b.Loop() {
				_, err := plan.Make(c, goal, plan.Options{})
				must(b, err == nil)
			}
		})
	}
}

// paste is one round of a terminal session: prompts, prose, a log line, rows,
// a table and JSON.
const paste = `Here is what it says now, after the restart:
root@a:/# etcdctl member list
1a2b3c4d5e6f7081, started, a, https://192.0.2.1:2380, https://192.0.2.1:2379, false
92b3c4d5e6f70812, started, b, https://192.0.2.2:2380, https://192.0.2.2:2379, true
root@a:/# etcdctl endpoint status --cluster -w table
{"level":"warn","msg":"retrying of unary invoker failed","error":"rpc error: code = DeadlineExceeded desc = connection refused"}
Failed to get the status of endpoint https://192.0.2.2:2379 (context deadline exceeded)
+------------------------+------------------+---------+-----------+------------+------------+--------+
|        ENDPOINT        |        ID        | VERSION | IS LEADER | IS LEARNER | RAFT INDEX | ERRORS |
+------------------------+------------------+---------+-----------+------------+------------+--------+
| https://192.0.2.1:2379 | 1a2b3c4d5e6f7081 |  3.5.21 |      true |      false |        910 |        |
+------------------------+------------------+---------+-----------+------------+------------+--------+
root@a:/# etcdctl endpoint health -w json
[{"endpoint":"https://192.0.2.1:2379","health":true,"took":"5ms"}]
`

func BenchmarkRead(b *testing.B) {
	for _, mb := range []int{1, 10} {
		input := bytes.Repeat([]byte(paste), mb*1_000_000/len(paste))
		b.Run(fmt.Sprint("MB", mb), func(b *testing.B) {
			for b.Loop() {
				_, err := etcdview.Parse(bytes.NewReader(input))
				must(b, err == nil)
			}
		})
	}
}

func must(b *testing.B, ok bool) {
	if !ok {
		b.Fatal("wrong answer")
	}
}
