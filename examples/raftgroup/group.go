package main

import (
	"errors"
	"io"
	"log"
	"maps"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

const (
	electionTicks = 10
	barrierData   = "barrier"
)

// A group is the raft nodes that run, by ID. Messages to any other are lost.
type group map[uint64]*node

type node struct {
	*raft.RawNode
	config  *raft.Config
	storage *raft.MemoryStorage
	applied []string
	barrier uint64 // the index of the last one that it applied
}

// start runs a node. Every log begins with node 1 as the only voter.
func (g group) start(id uint64) {
	storage := raft.NewMemoryStorage()
	must(storage.ApplySnapshot(raftpb.Snapshot{Metadata: raftpb.SnapshotMetadata{
		Index: 1, Term: 1, ConfState: raftpb.ConfState{Voters: []uint64{1}},
	}}))
	config := &raft.Config{
		ID:              id,
		Storage:         storage,
		Applied:         1,
		ElectionTick:    electionTicks,
		HeartbeatTick:   1,
		CheckQuorum:     true,
		PreVote:         true,
		MaxSizePerMsg:   1 << 20,
		MaxInflightMsgs: 256,
		Logger:          &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	}
	raw, err := raft.NewRawNode(config)
	must(err)
	g[id] = &node{RawNode: raw, config: config, storage: storage}
}

// run lets three election timeouts pass.
func (g group) run() {
	for range 3 * electionTicks {
		g.tick()
	}
}

// tick lets one heartbeat pass.
func (g group) tick() {
	for _, n := range g {
		n.Tick()
	}
	for g.deliver() {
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
	switch {
	case e.Type == raftpb.EntryConfChange:
		var cc raftpb.ConfChange
		must(cc.Unmarshal(e.Data))
		n.ApplyConfChange(cc)
	case string(e.Data) == barrierData:
		n.barrier = e.Index
	case len(e.Data) > 0:
		n.applied = append(n.applied, string(e.Data))
	}
}

// setBarrier proposes an entry that changes nothing, and returns its index once
// the leader has applied it. An application that can have several under way gives
// each a request ID, as it does for any proposal that it waits for.
func (g group) setBarrier(leader *node) (uint64, error) {
	previous := leader.barrier
	if err := leader.Propose([]byte(barrierData)); err != nil {
		return 0, err
	}
	for range electionTicks {
		g.tick()
		if leader.barrier > previous {
			return leader.barrier, nil
		}
	}
	return 0, errors.New("the barrier did not commit")
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
