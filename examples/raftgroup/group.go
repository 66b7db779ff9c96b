package main

import (
	"io"
	"log"
	"maps"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// A group is the raft nodes that run, by ID. Messages to any other are lost.
type group map[uint64]*node

type node struct {
	*raft.RawNode
	storage *raft.MemoryStorage
	applied []string
}

// start runs a node. Every log begins with node 1 as the only voter.
func (g group) start(id uint64) {
	storage := raft.NewMemoryStorage()
	must(storage.ApplySnapshot(raftpb.Snapshot{Metadata: raftpb.SnapshotMetadata{
		Index: 1, Term: 1, ConfState: raftpb.ConfState{Voters: []uint64{1}},
	}}))
	raw, err := raft.NewRawNode(&raft.Config{
		ID: id, Storage: storage, Applied: 1, ElectionTick: 10, HeartbeatTick: 1, CheckQuorum: true, PreVote: true,
		MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 256, Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	})
	must(err)
	g[id] = &node{RawNode: raw, storage: storage}
}

// run lets three election timeouts pass.
func (g group) run() {
	for range 30 {
		for _, n := range g {
			n.Tick()
		}
		for g.deliver() {
		}
	}
}

// deliver does what the nodes have ready, and reports whether there was any.
func (g group) deliver() (busy bool) {
	for _, id := range slices.Sorted(maps.Keys(g)) {
		n := g[id]
		if !n.HasReady() {
			continue
		}
		ready := n.Ready()
		must(n.storage.Append(ready.Entries))
		for _, m := range ready.Messages {
			if to := g[m.To]; to != nil {
				_ = to.Step(m) // raft turns away replies from removed nodes
			}
		}
		for _, e := range ready.CommittedEntries {
			n.apply(e)
		}
		n.Advance(ready)
		busy = true
	}
	return busy
}

func (n *node) apply(e raftpb.Entry) {
	if e.Type == raftpb.EntryConfChange {
		var cc raftpb.ConfChange
		must(cc.Unmarshal(e.Data))
		n.ApplyConfChange(cc)
	} else if len(e.Data) > 0 {
		n.applied = append(n.applied, string(e.Data))
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
