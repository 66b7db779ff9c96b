package sim

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3"
	"pgregory.net/rapid"

	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/internal/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/raftconf"
)

func TestMain(m *testing.M) { gen.Main(m, 60, 400, 2000) }

// TestHistories checks the rule in both directions, among failures.
func TestHistories(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		h := history{seen: seen, group: newGroup(t, rapid.Uint64().Draw(t, "seed"),
			rapid.IntRange(1, 5).Draw(t, "voters"), rapid.IntRange(0, 2).Draw(t, "learners"))}
		t.Repeat(map[string]func(*rapid.T){
			"kill":    func(t *rapid.T) { h.pick(t).raft = nil },
			"isolate": func(t *rapid.T) { h.pick(t).isolated = true },
			"restart": func(t *rapid.T) { n := h.pick(t); n.raft = nil; h.start(n) },
			"start":   func(t *rapid.T) { h.revive(t) },
			"rejoin":  func(t *rapid.T) { h.revive(t); h.revive(t); h.settle() },
			"delay":   func(t *rapid.T) { h.pick(t).delay = rapid.IntRange(0, 3).Draw(t, "ticks") },
			"run":     func(t *rapid.T) { h.run(rapid.IntRange(1, 3*electionTicks).Draw(t, "ticks")) },
			"ask":     h.ask,
			"ask too": h.ask,
			"settle and ask": func(t *rapid.T) {
				h.settle()
				h.ask(t)
			},
			"guard": h.guard,
		})
		h.heal()
		seen["histories"]++
	})
	t.Log(seen)
	for _, kind := range []string{"allowed", "applied", "no-quorum", "no-quorum-after", "guarded"} {
		assert.Positive(t, seen[kind], "no history had a case of %s", kind)
	}
}

type history struct {
	*group
	seen map[string]int
}

func (h history) pick(t *rapid.T) *node {
	return h.node(gen.Pick(t, "member", h.observe().Members()...).ID)
}

// revive brings up one of the members that are down.
func (h history) revive(t *rapid.T) {
	var down []membership.ID
	for _, m := range h.observe().Members() {
		if m.Liveness == membership.Down {
			down = append(down, m.ID)
		}
	}
	if len(down) > 0 {
		n := h.node(gen.Pick(t, "revived", down...))
		n.isolated = false
		h.start(n)
	}
}

// change draws a change that is mostly well-formed.
func (h history) change(t *rapid.T, c membership.Cluster) membership.Change {
	part := func() membership.Change {
		m := gen.Pick(t, "target", c.Members()...)
		switch op := gen.Pick(t, "op", "flip", "remove", "flip", "add-learner", "add-voter"); {
		case op == "add-learner" && len(c.Members()) < 7:
			return membership.AddLearner(h.freshID())
		case op == "add-voter" && len(c.Members()) < 7:
			return membership.AddVoter(h.freshID())
		case op != "flip":
			return membership.Remove(m.ID)
		case m.Role == membership.Learner:
			return membership.Promote(m.ID)
		}
		return membership.Demote(m.ID)
	}
	switch kind := gen.Pick(t, "kind", "single", "single", "single", "joint", "enter", "stop", "transfer"); {
	case kind == "stop":
		return membership.Stop(h.pick(t).id, h.pick(t).id)
	case kind == "transfer":
		return membership.TransferLeader(h.pick(t).id)
	case c.Quorum().Joint():
		return membership.LeaveJoint()
	case kind == "joint":
		return membership.Joint(part(), part(), part())
	case kind == "enter":
		return membership.EnterJoint(part(), part())
	}
	return part()
}

// ask judges a change on the truth, and holds raft to the verdict.
func (h history) ask(t *rapid.T) {
	c := h.observe()
	ch := h.change(t, c)
	v := membership.Check(c, ch)
	t.Logf("%v", v)
	switch v.Reason() {
	case "":
		h.seen["allowed"]++
		h.expectWritable(t, c, ch)
	case membership.ErrNoQuorum, membership.ErrNoQuorumAfter:
		// The leader must be able to take the proposal: an election that is about
		// to unseat it would drop the change, and the writes would go on.
		if v.Reason() == membership.ErrNoQuorumAfter && !h.stable(c) {
			return
		}
		h.seen[string(v.Reason())]++
		h.force(c, ch)
		h.run(2 * electionTicks)
		require.False(t, h.writable(), "refused, yet writes go on")
	default:
	}
}

// stable lets the group settle, and reports whether it is still as observed.
func (h history) stable(c membership.Cluster) bool {
	h.writable()
	h.settle()
	was, is := c.State(), h.observe()
	return was.Leader == is.State().Leader && !is.State().ChangePending && c.Quorum() == is.Quorum()
}

func (h history) expectWritable(t *rapid.T, c membership.Cluster, ch membership.Change) {
	before := h.changes
	h.force(c, ch)
	h.settle()
	require.True(t, h.writable(), "allowed, yet writes stall")
	if h.settle(); h.changes == before {
		return // a stop or a transfer, or an election dropped the proposal
	}
	h.seen["applied"]++
	require.True(t, h.writable(), "allowed, yet writes stall")
	h.settle()
	want := gen.Must(raftconf.ToConfState(gen.Must(c.Apply(ch))))
	require.Equal(t, want.String(), gen.Must(raftconf.ToConfState(h.observe())).String())
}

// guard judges a change on the leader's own status, once failures have had two
// election timeouts to show.
func (h history) guard(t *rapid.T) {
	h.run(2*electionTicks + rapid.IntRange(0, electionTicks).Draw(t, "phase"))
	truth, leader := h.observe(), h.leader()
	if leader == nil {
		return
	}
	if len(leader.raft.Status().Config.Voters[1]) == 0 { // etcd is never joint
		forkSeesTheSame(t, leader.raft.Status())
	}
	ch := h.change(t, truth)
	cc, err := raftconf.ToConfChange(truth, ch)
	if err != nil {
		return
	}
	options := raftconf.Options{CheckQuorum: true, ChangePending: truth.State().ChangePending}
	if raftconf.Guard(leader.raft.Status(), cc, options) == nil {
		h.seen["guarded"]++
		h.expectWritable(t, truth, ch)
	}
}

// forkSeesTheSame holds etcdrules.FromLeader, which cannot import raft, to raftconf.
func forkSeesTheSame(t *rapid.T, st raft.Status) {
	var peers []etcdrules.Peer
	for id, pr := range st.Progress {
		peers = append(peers, etcdrules.Peer{ID: membership.ID(id), Name: "n", IsLearner: pr.IsLearner, Match: pr.Match, RecentActive: pr.RecentActive})
	}
	want := gen.Edit(gen.Must(raftconf.FromStatus(st, raftconf.Options{CheckQuorum: true})), func(s *membership.State) {
		for i := range s.Members {
			s.Members[i].Name = "n"
		}
	})
	require.Equal(t, want, gen.Must(etcdrules.FromLeader(membership.ID(st.ID), peers)))
}

func TestSameSeedSameHistory(t *testing.T) {
	play := func() []entry {
		g := newGroup(t, 7, 5, 0)
		for range 10 {
			leader := g.leader()
			leader.raft = nil
			require.True(t, g.writable())
			g.start(leader)
		}
		return append(g.committed, entry{term: uint64(g.now)})
	}
	first := play()
	assert.Equal(t, first, play())
}
