//go:build go1.25

package raftconf

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/raftguard/raftguard/internal/dev/gen"
)

// A group is real raft.Nodes, each with its own goroutines, on raft 3.6 or 3.7.
// Most tests run it in the virtual time of testing/synctest.
type group struct {
	tb     testing.TB
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup
	settings
	nodes  [10]atomic.Pointer[node] // by ID
	cut    atomic.Pointer[[2]uint64]
	writes int
	dir    string // for the nodes' files
}

type settings struct {
	voters    int
	stepsDown bool
	latency   time.Duration // of a message
	disk      time.Duration // of a write
	fsync     bool          // each write also goes to a real file
	window    int           // MaxInflightMsgs, if not 256
}

const tick = 50 * time.Millisecond

// A fault is what is wrong with one node.
type fault string

const (
	noFault          fault = "none"
	dead             fault = "dead server"
	lostRequests     fault = "lost requests"
	lostReplies      fault = "lost replies"
	hungStore        fault = "hung store"
	fullStore        fault = "full store" // it takes no entries, and answers all else
	hungStateMachine fault = "hung state machine"
)

type node struct {
	raft.Node
	*group
	id       uint64
	proposer *Proposer
	file     *os.File
	inbox    chan func()
	changed  atomic.Pointer[chan struct{}] // if set, it is told of each change that is applied

	mu      sync.Mutex
	fault   fault
	applied []string // the writes, and the contexts of the changes
	vetoes  bool     // it applies no change, as an application may decide
}

// inGroup runs a test in virtual time. That fails if a goroutine is left behind.
func inGroup(t *testing.T, s settings, test func(t *testing.T, g *group)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s.latency = max(s.latency, time.Millisecond)
		test(t, newGroup(t, s))
	})
}

// newGroup returns a group that takes writes, and that node 1 leads.
func newGroup(tb testing.TB, s settings) *group {
	g := &group{tb: tb, settings: s}
	if s.fsync {
		g.dir = tb.TempDir()
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	tb.Cleanup(func() {
		g.cancel()
		g.wg.Wait()
	})
	var peers []raft.Peer
	for i := range s.voters {
		peers = append(peers, raft.Peer{ID: uint64(i + 1)})
	}
	for _, p := range peers {
		g.start(p.ID, peers...)
	}
	time.Sleep(tick + 2*s.disk)
	require.NoError(tb, g.node(1).Campaign(g.ctx))
	require.True(tb, g.takesWrites())
	return g
}

func (g *group) node(id uint64) *node { return g.nodes[id].Load() }

// start runs a founder if there are peers, and otherwise a joiner.
func (g *group) start(id uint64, peers ...raft.Peer) {
	storage := raft.NewMemoryStorage()
	config := &raft.Config{
		ID: id, Storage: storage, ElectionTick: 20, HeartbeatTick: 1, CheckQuorum: true, PreVote: true,
		MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 256, StepDownOnRemoval: g.stepsDown,
		Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	}
	if g.window > 0 {
		config.MaxInflightMsgs = g.window
	}
	n := &node{group: g, id: id, inbox: make(chan func(), 4096)}
	if g.fsync {
		n.file = gen.Must(os.Create(filepath.Join(g.dir, fmt.Sprint(id))))
	}
	if len(peers) > 0 {
		n.Node = raft.StartNode(config, peers)
	} else {
		n.Node = raft.RestartNode(config)
	}
	n.proposer = NewProposer(n.Node, config)
	g.nodes[id].Store(n)
	g.wg.Go(n.receive)
	g.wg.Go(func() { n.handleReady(storage) })
}

func (n *node) has(f fault) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.fault == f
}

func (n *node) suffer(f fault) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.fault = f
	if f == dead {
		n.Stop()
	}
}

// hangWhile blocks for as long as the node has the fault.
func (n *node) hangWhile(f fault) {
	for n.has(f) && n.ctx.Err() == nil {
		time.Sleep(tick)
	}
}

func (n *node) receive() {
	defer n.Stop()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-ticker.C:
			n.Tick()
		case step := <-n.inbox:
			step()
		}
	}
}

func (n *node) handleReady(storage *raft.MemoryStorage) {
	defer func() { _ = n.file.Close() }() // there may be none
	for {
		select {
		case <-n.ctx.Done():
			return
		case rd := <-n.Ready():
			if len(rd.Entries) > 0 {
				n.hangWhile(hungStore)
				time.Sleep(n.disk)
				if n.file != nil {
					gen.Must(n.file.WriteString("entries\n"))
					gen.Must(0, n.file.Sync())
				}
				_ = storage.Append(rd.Entries) // memory does not fail
			}
			for _, m := range rd.Messages {
				n.send(get[uint64](m.To), len(m.Entries) > 0, func(to *node) {
					// A proposal that was forwarded would wait for a leader.
					ctx, cancel := context.WithTimeout(n.ctx, tick)
					defer cancel()
					_ = to.Step(ctx, m) // a message may be lost
				})
			}
			hasChange := false
			for _, e := range rd.CommittedEntries {
				kind := get[raftpb.EntryType](e.Type)
				n.apply(kind, e.Data)
				hasChange = hasChange || kind != raftpb.EntryNormal
			}
			n.Advance()
			if changed := n.changed.Load(); changed != nil && hasChange {
				*changed <- struct{}{}
			}
		}
	}
}

func (n *node) send(id uint64, hasEntries bool, step func(to *node)) {
	to := n.node(id)
	if to == nil || n.has(lostReplies) || to.has(lostRequests) || hasEntries && to.has(fullStore) {
		return
	}
	if cut := n.cut.Load(); cut != nil && (*cut == [2]uint64{n.id, id} || *cut == [2]uint64{id, n.id}) {
		return
	}
	due := time.Now().Add(n.latency)
	select {
	case to.inbox <- func() { time.Sleep(time.Until(due)); step(to) }:
	default:
	}
}

func (n *node) apply(kind raftpb.EntryType, data []byte) {
	var cc raftpb.ConfChangeI
	switch kind {
	case raftpb.EntryConfChange:
		cc = decode(data, &raftpb.ConfChange{})
	case raftpb.EntryConfChangeV2:
		cc = decode(data, &raftpb.ConfChangeV2{})
	case raftpb.EntryNormal:
		if len(data) > 0 {
			n.hangWhile(hungStateMachine)
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if cc != nil && !n.vetoes {
		n.ApplyConfChange(cc)
		data = cc.AsV2().Context
	}
	if len(data) > 0 {
		n.applied = append(n.applied, string(data))
	}
}

// decode reads a message of raft 3.6, which has a method for it, or of 3.7.
func decode(data []byte, into raftpb.ConfChangeI) raftpb.ConfChangeI {
	if old, ok := into.(interface{ Unmarshal([]byte) error }); ok {
		return gen.Must(into, old.Unmarshal(data))
	}
	return gen.Must(into, proto.Unmarshal(data, into.(proto.Message)))
}

func (n *node) hasApplied(data string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Contains(n.applied, data)
}

func (n *node) configuration() string { return n.Status().Config.String() }

// propose asks node 1.
func (g *group) propose(changes string) error {
	return g.node(1).proposer.Propose(g.ctx, message(changes, auto))
}

// takesWrites reports whether three writes in a row are applied, within 30 seconds.
func (g *group) takesWrites() bool {
	done := 0
	for start := time.Now(); done < 3 && time.Since(start) < 30*time.Second; {
		time.Sleep(tick)
		for id := range g.nodes {
			if n := g.node(uint64(id)); n != nil && n.Status().RaftState == raft.StateLeader && n.write() {
				done++
			}
		}
	}
	return done >= 3
}

func (n *node) write() bool {
	n.writes++
	data := fmt.Sprint("write ", n.writes)
	ctx, cancel := context.WithTimeout(n.ctx, time.Second)
	defer cancel()
	if n.Propose(ctx, []byte(data)) != nil {
		return false
	}
	for !n.hasApplied(data) && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return n.hasApplied(data)
}
