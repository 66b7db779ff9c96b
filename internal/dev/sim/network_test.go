package sim

import (
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/raftguard/raftguard/membership"
)

// A link is one direction between two nodes.
type link struct{ from, to membership.ID }

// A packet is a raft message on its way.
type packet struct {
	due      int
	from, to *node
	kind     raftpb.MessageType
	step     func(to *raft.RawNode) error // hides the message's type, which differs between raft's releases
}

// lose drops what one node sends to another, and not the reverse.
func (g *group) lose(from, to *node) { g.lossy[link{from.id, to.id}] = true }

// cut drops what two nodes send to each other.
func (g *group) cut(a, b *node) {
	g.lose(a, b)
	g.lose(b, a)
}

// mendNetwork ends every fault that leaves a node partly reachable.
func (g *group) mendNetwork() {
	clear(g.lossy)
	for _, n := range g.nodes {
		n.takesNoEntries = false
	}
}

func (g *group) send(p packet) {
	p.due = g.now + p.to.delay
	// A lost snapshot must be reported, which flush does between two Readys.
	if g.passes(p) || p.kind == raftpb.MsgSnap {
		g.flying = append(g.flying, p)
	}
}

func (g *group) passes(p packet) bool {
	carriesEntries := p.kind == raftpb.MsgApp || p.kind == raftpb.MsgSnap
	if carriesEntries && p.to.takesNoEntries {
		return false
	}
	return p.from.up() && p.to.up() && !g.lossy[link{p.from.id, p.to.id}]
}

// flush delivers what is due, and what that causes. A packet is lost if its way
// has been shut since it was sent.
func (g *group) flush() {
	var later []packet
	for i := 0; i < len(g.flying); i++ { //nolint:intrange // it grows meanwhile
		switch p := g.flying[i]; {
		case !g.passes(p):
			reportSnapshot(p, raft.SnapshotFailure)
		case p.due > g.now:
			later = append(later, p)
		default:
			g.deliver(p)
			reportSnapshot(p, raft.SnapshotFinish)
		}
	}
	g.flying = later
}

func (g *group) deliver(p packet) {
	_ = p.step(p.to.raft) // raft turns down strangers' answers
	fromLeader := p.kind == raftpb.MsgApp || p.kind == raftpb.MsgHeartbeat || p.kind == raftpb.MsgSnap
	if fromLeader && p.to.raft.BasicStatus().Lead == uint64(p.from.id) {
		g.resetPatience(p.to)
	}
	g.drain(p.to)
}

// reportSnapshot tells the sender of a snapshot how it went. Until then, raft
// sends that member nothing more.
func reportSnapshot(p packet, status raft.SnapshotStatus) {
	if p.kind == raftpb.MsgSnap && p.from.raft != nil {
		p.from.raft.ReportSnapshot(uint64(p.to.id), status)
	}
}
