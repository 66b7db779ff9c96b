package main

import (
	"context"
	"io"
	"log"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/raftguard/raftguard/raftconf"
)

const tick = 50 * time.Millisecond

// A group stands in for the network. Messages to a node that does not run are lost.
type group struct {
	nodes sync.Map // of *node, by ID
}

type node struct {
	raft.Node
	proposer *raftconf.Proposer
	storage  *raft.MemoryStorage
	applied  chan string // the state machine
}

// start runs a node until the context ends. Node 1 founds the group, and the others join it.
func (g *group) start(ctx context.Context, id uint64) *node {
	n := &node{storage: raft.NewMemoryStorage(), applied: make(chan string, 1)}
	config := &raft.Config{
		ID:              id,
		Storage:         n.storage,
		ElectionTick:    10,
		HeartbeatTick:   1,
		CheckQuorum:     true,
		PreVote:         true,
		MaxSizePerMsg:   1 << 20,
		MaxInflightMsgs: 256,
		Logger:          &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	}
	if id == 1 {
		n.Node = raft.StartNode(config, []raft.Peer{{ID: 1}})
	} else {
		n.Node = raft.RestartNode(config)
	}
	n.proposer = raftconf.NewProposer(n.Node, config)
	g.nodes.Store(id, n)
	go g.run(ctx, n)
	return n
}

// run is an ordinary Ready loop. It knows nothing of the Proposer.
func (g *group) run(ctx context.Context, n *node) {
	defer n.Stop()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			n.Tick()
		case ready := <-n.Ready():
			must(n.storage.Append(ready.Entries))
			for _, m := range ready.Messages {
				if to, runs := g.nodes.Load(m.To); runs {
					_ = to.(*node).Step(ctx, m) // raft copes with a lost message
				}
			}
			for _, e := range ready.CommittedEntries {
				n.apply(e)
			}
			n.Advance()
		}
	}
}

func (n *node) apply(e raftpb.Entry) {
	switch {
	case e.Type == raftpb.EntryConfChange:
		var cc raftpb.ConfChange
		must(cc.Unmarshal(e.Data))
		n.ApplyConfChange(cc)
	case len(e.Data) > 0: // an empty entry comes from an election, or is a barrier
		n.applied <- string(e.Data)
	}
}

func (n *node) awaitLeadership() {
	for n.Status().RaftState != raft.StateLeader {
		time.Sleep(tick)
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
