package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
	"github.com/raftguard/raftguard/plan"
)

// twins are real raft nodes and the kit's fake, to which the same things happen.
type twins struct {
	real *group
	fake *membershiptest.Fake
	// The fake's faults end at the next full day on its clock, which is when heal is called.
	healsIn time.Duration
}

const day = 24 * time.Hour

// TestTheFakeAgreesWithRaft makes changes with no regard to safety, among faults.
// After each, both must take writes or neither, and they must have the same members.
func TestTheFakeAgreesWithRaft(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		g := newGroup(t, rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 5).Draw(t, "voters"), rapid.IntRange(0, 1).Draw(t, "learners"))
		w := &twins{real: g, fake: gen.Must(membershiptest.NewFake(g.observe())), healsIn: day}
		for range 8 {
			event := w.act(t)
			if w.compare(t) {
				seen[event+", then writes"]++
			} else {
				seen[event+", then none"]++
			}
		}
	})
	t.Log(seen)
	for _, event := range []string{"change", "stop", "hang"} {
		assert.Positive(t, seen[event+", then writes"], event)
		assert.Positive(t, seen[event+", then none"], event)
	}
}

func (w *twins) act(t *rapid.T) string {
	c := w.real.observe()
	n := w.real.node(gen.Pick(t, "member", c.Members()...).ID)
	event := gen.Pick(t, "event", "change", "stop", "start", "change", "hang", "heal", "slow change", "cut")
	switch event {
	case "stop":
		w.stop(t, n)
	case "start":
		w.real.start(n)
		require.NoError(t, w.fake.Do(plan.Step{Action: plan.Start, Member: n.id}))
	case "hang":
		n.isolated = true
		require.NoError(t, w.fake.Inject(membershiptest.Fault{Kind: membershiptest.Hang, Member: n.id, For: w.healsIn}))
	case "cut":
		other := w.real.node(gen.Pick(t, "peer", c.Members()...).ID)
		if other != n {
			w.real.cut(n, other)
			require.NoError(t, w.fake.Inject(membershiptest.Fault{Kind: membershiptest.Cut, Member: n.id, Peer: other.id, For: w.healsIn}))
		}
	case "heal":
		w.real.mendNetwork()
		for _, n := range w.real.nodes {
			n.isolated = false
		}
		w.fake.Sleep(w.healsIn)
		w.healsIn = day
	case "change":
		w.propose(t, c, false)
	case "slow change":
		// A follower stops while the entry is on its way. Had the leader stopped, raft might lose the entry.
		if w.propose(t, c, true) && !n.leads() {
			w.stop(t, n)
		}
	}
	return event
}

func (w *twins) stop(t *rapid.T, n *node) {
	n.raft = nil
	require.NoError(t, w.fake.Do(plan.Step{Action: plan.Stop, Member: n.id}))
}

// propose reports whether there was a change to propose, and a leader to take it.
func (w *twins) propose(t *rapid.T, c membership.Cluster, slowly bool) bool {
	ch := membershiptest.Changes(c, membership.KindRemove, membership.KindPromote, membership.KindDemote, membership.KindAddVoter,
		membership.KindAddLearner, membership.KindJoint, membership.KindEnterJoint, membership.KindLeaveJoint).Draw(t, "change")
	if c.Quorum().Joint() {
		ch = membership.LeaveJoint()
	}
	if _, err := c.Apply(ch); err != nil {
		return false
	}
	ch = w.withNodes(ch)
	if !w.real.writable() {
		require.Error(t, w.fake.Propose(ch))
		return false
	}
	w.real.force(c, ch)
	if slowly {
		require.NoError(t, w.fake.Inject(membershiptest.Fault{Kind: membershiptest.DelayRequest, For: time.Second}))
	}
	require.Equal(t, slowly, w.fake.Propose(ch) != nil)
	return true
}

// withNodes makes a node for each newcomer, and returns the change with those nodes' IDs.
func (w *twins) withNodes(ch membership.Change) membership.Change {
	parts := ch.Parts()
	for i, part := range parts {
		if part.Kind() == membership.KindAddVoter {
			parts[i] = membership.AddVoter(w.real.freshID())
		}
		if part.Kind() == membership.KindAddLearner {
			parts[i] = membership.AddLearner(w.real.freshID())
		}
	}
	switch {
	case ch.Kind() == membership.KindJoint:
		return membership.Joint(parts...)
	case ch.Kind() == membership.KindEnterJoint:
		return membership.EnterJoint(parts...)
	case ch.Kind() == membership.KindLeaveJoint:
		return ch
	}
	return parts[0]
}

// compare lets both settle, and returns whether they take writes.
func (w *twins) compare(t *rapid.T) bool {
	w.real.writableWithin(6 * electionTicks) // a leader that has lost its quorum takes this one
	writes := w.real.writable()
	w.real.settle()
	w.fake.Sleep(time.Minute)
	w.healsIn -= time.Minute

	faked, err := w.fake.Observe()
	leader, _ := faked.Leader()
	require.Equal(t, writes, leader != 0, "the fake is %q, and raft:\n%v", membershiptest.SketchOf(faked), w.real)
	if err != nil {
		return false // nothing runs
	}
	require.Equal(t, roles(w.real.observe()), roles(faked), "the fake is %q, and raft:\n%v", membershiptest.SketchOf(faked), w.real)

	if writes {
		w.followRaftsLeader(t, faked)
	}
	return writes
}

// followRaftsLeader gives the fake the leader that raft elected, which is a matter of
// chance. If a cut lies between the two, leadership goes by way of a third member.
func (w *twins) followRaftsLeader(t *rapid.T, faked membership.Cluster) {
	transfer := membership.TransferLeader(w.real.leader().id)
	err := w.fake.Propose(transfer)
	for _, third := range faked.Members() {
		if err != nil && w.fake.Propose(membership.TransferLeader(third.ID)) == nil {
			err = w.fake.Propose(transfer)
		}
	}
	require.NoError(t, err, "raft's leader cannot lead the fake")
}

func roles(c membership.Cluster) map[membership.ID]membership.Role {
	roles := map[membership.ID]membership.Role{}
	for _, m := range c.Members() {
		roles[m.ID] = m.Role
	}
	return roles
}
