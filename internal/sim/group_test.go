package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/raftguard/raftguard/internal/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/promote"
	"github.com/raftguard/raftguard/raftconf"
)

// A group is raft nodes and the network between them.
type group struct {
	t    require.TestingT
	rand *rand.Rand

	checkQuorum, stepDown bool
	afterReady            func(*node)

	nodes   []*node // node i has the ID i+1
	genesis []*raftpb.ConfChangeV2
	now     int
	flying  []packet

	proposed  map[string]*raftpb.ConfChangeV2 // by their encoding
	committed []entry
	writes    map[string]bool   // the committed data
	config    *raftpb.ConfState // the latest that any node has applied
	changes   int               // that led to it
	serial    int
}

type packet struct {
	due      int
	from, to *node
	deliver  func(to *node)
}

// newGroup starts voters and learners, and waits for a leader.
func newGroup(t require.TestingT, seed uint64, voters, learners int, options ...func(*group)) *group {
	g := &group{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), checkQuorum: true, stepDown: true,
		proposed: map[string]*raftpb.ConfChangeV2{}, writes: map[string]bool{},
	}
	for _, option := range options {
		option(g)
	}
	for i := range voters + learners {
		op := "v"
		if i >= voters {
			op = "l"
		}
		g.genesis = append(g.genesis, &raftpb.ConfChangeV2{Changes: gen.Must(raftpb.ConfChangesFromString(fmt.Sprint(op, i+1)))})
	}
	for range g.genesis {
		g.start(g.node(g.freshID()))
	}
	g.config = g.nodes[0].config
	require.True(t, g.writable())
	g.settle()
	return g
}

func (g *group) check(err error) {
	if err != nil {
		require.NoError(g.t, err)
	}
}

// freshID makes a node that has not started.
func (g *group) freshID() membership.ID {
	id := membership.ID(len(g.nodes) + 1)
	g.nodes = append(g.nodes, &node{id: id, disk: raft.NewMemoryStorage()})
	return id
}

func (g *group) node(id membership.ID) *node { return g.nodes[id-1] }

func (g *group) send(from *node, id membership.ID, deliver func(*node)) {
	if to := g.node(id); from.up() && to.up() {
		g.flying = append(g.flying, packet{g.now + to.delay, from, to, deliver})
	}
}

// flush delivers what is due, and what that causes. A packet is lost if either
// end has gone since it was sent.
func (g *group) flush() {
	var later []packet
	for i := 0; i < len(g.flying); i++ { //nolint:intrange // it grows meanwhile
		switch p := g.flying[i]; {
		case !p.from.up() || !p.to.up():
		case p.due > g.now:
			later = append(later, p)
		default:
			p.deliver(p.to)
			g.drain(p.to)
		}
	}
	g.flying = later
}

// runUntil runs for at most so many ticks, and reports whether done came true.
func (g *group) runUntil(ticks int, done func() bool) bool {
	for g.flush(); !done(); g.flush() {
		if ticks--; ticks < 0 {
			return false
		}
		g.now++
		for _, n := range g.nodes {
			if n.raft != nil {
				g.tick(n)
			}
		}
	}
	return true
}

func (g *group) run(ticks int) { g.runUntil(ticks, func() bool { return false }) }

// leader returns the node that is up and leads in the highest term.
func (g *group) leader() (leader *node) {
	var highest uint64
	for _, n := range g.nodes {
		if n.up() && n.leads() {
			if term := value[uint64](n.raft.BasicStatus().Term); term > highest {
				leader, highest = n, term
			}
		}
	}
	return leader
}

// writable offers a write to whoever leads, again and again, and reports
// whether it commits within 30 election timeouts.
func (g *group) writable() bool {
	g.serial++
	data := fmt.Sprint("write ", g.serial)
	var asked *node
	return g.runUntil(30*electionTicks, func() bool {
		if n := g.leader(); n != nil && !g.writes[data] && (n != asked || g.now%electionTicks == 0) && n.raft.Propose([]byte(data)) == nil {
			asked = n
			g.drain(n)
			g.flush()
		}
		return g.writes[data]
	})
}

// settle runs until every member that is up has applied all that the leader has,
// or for as long as that would take.
func (g *group) settle() {
	g.runUntil(8*electionTicks, func() bool {
		leader := g.leader()
		if leader == nil || leader.applied < gen.Must(leader.disk.LastIndex()) || int(leader.applied) < len(g.committed) {
			return false
		}
		return !slices.ContainsFunc(slices.Concat(g.config.Voters, g.config.VotersOutgoing, g.config.Learners), func(id uint64) bool {
			n := g.node(membership.ID(id))
			return n.up() && n.applied < leader.applied
		})
	})
}

// observe returns the truth, as an all-seeing operator would report it.
func (g *group) observe() membership.Cluster {
	s := gen.Must(raftconf.FromConfState(g.config)).State()
	s.NoLeader, s.ChangePending = true, s.AutoLeave
	leader := g.leader()
	for i := range s.Members {
		m := &s.Members[i]
		n := g.node(m.ID)
		m.Started, m.Liveness, m.Index = n.started, membership.Down, membership.IndexAt(n.applied)
		if n.up() {
			m.Liveness = membership.Up
		}
		if n == leader {
			s.Leader, s.NoLeader = n.id, false
		}
		s.ChangePending = s.ChangePending || n.up() && (m.Role.Votes() && n.changes < g.changes || g.holdsChange(n))
	}
	for _, n := range g.nodes {
		if n.started && !slices.ContainsFunc(s.Members, func(m membership.Member) bool { return m.ID == n.id }) {
			s.Removed = append(s.Removed, n.id)
		}
	}
	return gen.Must(promote.Criteria{}.Derive(gen.Must(membership.Build(s))))
}

// holdsChange reports whether the node's log has a change that it has not applied.
func (g *group) holdsChange(n *node) bool {
	last := gen.Must(n.disk.LastIndex())
	if last <= n.applied {
		return false
	}
	for _, e := range gen.Must(n.disk.Entries(n.applied+1, last+1, math.MaxUint64)) {
		if value[raftpb.EntryType](e.Type) != raftpb.EntryNormal {
			return true
		}
	}
	return false
}

// force makes a change, whatever its verdict, as far as raft lets it.
func (g *group) force(c membership.Cluster, ch membership.Change) {
	leader := g.leader()
	switch {
	case ch.Kind() == membership.KindStop:
		for _, p := range ch.Parts() {
			g.node(p.ID()).raft = nil
		}
		return
	case leader == nil:
		return
	case ch.Kind() == membership.KindTransferLeader:
		leader.raft.TransferLeader(uint64(ch.ID()))
	default:
		cc := gen.Must(raftconf.ToConfChange(c, ch))
		_, data, err := raftpb.MarshalConfChange(cc)
		g.check(err)
		g.proposed[string(data)] = cc
		_ = leader.raft.ProposeConfChange(cc) // dropped during a transfer
	}
	g.drain(leader)
}

// heal brings up every member, and checks that they all reach every entry that
// was ever committed. apply has checked what those entries are.
func (g *group) heal() {
	for _, n := range g.nodes {
		n.isolated, n.delay = false, 0
		g.start(n)
	}
	require.True(g.t, g.writable(), "the group does not recover with every node up")
	everything := uint64(len(g.committed))
	g.settle()
	for _, m := range g.observe().Members() {
		require.GreaterOrEqual(g.t, g.node(m.ID).applied, everything, "member %v", m.ID)
	}
}
