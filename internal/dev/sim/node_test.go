package sim

import (
	"fmt"
	"io"
	"log"
	"math"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
)

const electionTicks = 10

var quiet = &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)}

// value reads a field that is a T in raft 3.6 and a *T in 3.7.
func value[T any](field any) T {
	if p, ok := field.(*T); ok && p != nil {
		return *p
	}
	v, _ := field.(T)
	return v
}

// A node is one member's process and disk.
type node struct {
	id   membership.ID
	disk *raft.MemoryStorage
	raft *raft.RawNode // nil while it is not running

	started  bool
	isolated bool
	// takesNoEntries loses the entries and snapshots that are sent to the node.
	// It still answers heartbeats and votes. A node that leads writes its own log,
	// so the fault ends there.
	takesNoEntries bool
	delay          int // ticks, for messages to it
	patience       int // ticks until it campaigns

	applied uint64
	config  *raftpb.ConfState
	changes int // how many configuration changes it has applied
}

func (n *node) up() bool { return n.raft != nil && !n.isolated }

func (n *node) leads() bool {
	return n.raft != nil && n.raft.BasicStatus().RaftState == raft.StateLeader
}

func (n *node) term() uint64 { return value[uint64](n.raft.BasicStatus().Term) }

func (g *group) raftConfig(n *node) *raft.Config {
	return &raft.Config{
		ID:                uint64(n.id),
		Storage:           n.disk,
		Applied:           n.snapshotIndex(),
		ElectionTick:      electionTicks,
		HeartbeatTick:     1,
		MaxSizePerMsg:     math.MaxUint64,
		MaxInflightMsgs:   64,
		Logger:            quiet,
		PreVote:           g.preVote,
		CheckQuorum:       g.checkQuorum,
		StepDownOnRemoval: g.stepDown,
	}
}

// start runs the node from its disk. It begins with its snapshot, or else with
// the group's first configuration, and replays the log on top of that.
func (g *group) start(n *node) {
	if n.raft != nil {
		return
	}
	n.raft = gen.Must(raft.NewRawNode(g.raftConfig(n)))
	n.started = true
	if n.snapshotIndex() > 0 {
		g.restoreSnapshot(n)
	} else {
		n.applied = 0
		n.changes = 0
		for _, cc := range g.genesis {
			n.config = n.raft.ApplyConfChange(cc)
		}
	}
	g.resetPatience(n)
	g.drain(n)
}

// tick keeps raft's own election timer, which is not seeded, from ever firing:
// a node that does not lead campaigns when the group's seeded timer says so.
func (g *group) tick(n *node) {
	if n.leads() {
		n.raft.Tick()
	} else {
		n.raft.TickQuiesced() // the only way to advance the lease and not the timer
		n.patience--
		if n.patience <= 0 {
			g.resetPatience(n)
			_ = n.raft.Campaign() // raft ignores it on a node that may not
		}
	}
	g.drain(n)
}

func (g *group) resetPatience(n *node) { n.patience = electionTicks + g.rand.IntN(2*electionTicks) }

// drain persists, sends and applies whatever the node has ready.
func (g *group) drain(n *node) {
	for n.raft != nil && n.raft.HasReady() {
		rd := n.raft.Ready()
		if n.takesNoEntries && n.leads() {
			n.takesNoEntries = false
		}
		if !raft.IsEmptySnap(rd.Snapshot) {
			g.check(n.disk.ApplySnapshot(rd.Snapshot))
			g.restoreSnapshot(n)
			g.snapshotsInstalled++
		}
		if !raft.IsEmptyHardState(rd.HardState) {
			g.check(n.disk.SetHardState(rd.HardState))
		}
		g.check(n.disk.Append(rd.Entries))
		for _, m := range rd.Messages {
			g.send(packet{
				from: n,
				to:   g.node(membership.ID(value[uint64](m.To))),
				kind: value[raftpb.MessageType](m.Type),
				step: func(to *raft.RawNode) error { return to.Step(m) },
			})
		}
		for _, e := range rd.CommittedEntries {
			g.apply(n, value[uint64](e.Index), value[uint64](e.Term), value[raftpb.EntryType](e.Type), e.Data)
		}
		n.raft.Advance(rd)
		if g.afterReady != nil {
			g.afterReady(n)
		}
	}
}

// An entry is what was committed at one index.
type entry struct {
	term uint64
	data string
}

func (g *group) apply(n *node, index, term uint64, kind raftpb.EntryType, data []byte) {
	e := entry{term, string(data)}
	if int(index) > len(g.committed) {
		g.committed = append(g.committed, e)
		g.writes[e.data] = true
	}
	if g.committed[index-1] != e {
		g.check(fmt.Errorf("a committed entry is lost: %v applies %v at index %d, where %v was committed", n.id, e, index, g.committed[index-1]))
	}
	n.applied = index
	if kind == raftpb.EntryNormal {
		return
	}
	cc := g.proposed[e.data]
	if cc == nil { // raft's own proposal to leave
		cc = &raftpb.ConfChangeV2{}
	}
	n.config = n.raft.ApplyConfChange(cc)
	n.changes++
	if n.changes > g.changes {
		g.changes = n.changes
		g.config = n.config
	}
	// A newcomer turns down a snapshot that does not list it.
	if n.snapshotIndex() > 0 {
		g.takeSnapshot(n)
	}
}
