package raftconf_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/raftconf"
)

// The barrier's index comes from the entry itself, once it has committed.
func ExampleGuard() {
	storage := raft.NewMemoryStorage()
	config := &raft.Config{
		ID: 1, Storage: storage, ElectionTick: 10, HeartbeatTick: 1, MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 256,
		Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	}
	leader := gen.Must(raft.NewRawNode(config))
	leader.ApplyConfChange(&raftpb.ConfChangeV2{Changes: gen.Must(raftpb.ConfChangesFromString("v1"))})

	// Each question needs a marker of its own, which the state machine ignores.
	marker := []byte("barrier 1")
	var index uint64
	handleReady := func() {
		for leader.HasReady() {
			ready := leader.Ready()
			check(storage.Append(ready.Entries))
			for _, entry := range ready.CommittedEntries {
				if bytes.Equal(entry.Data, marker) {
					index = indexOf(entry.Index)
				}
			}
			leader.Advance(ready)
		}
	}
	check(leader.Campaign())
	handleReady()
	check(leader.Propose(marker))
	handleReady()

	cc := &raftpb.ConfChangeV2{Changes: gen.Must(raftpb.ConfChangesFromString("v2"))}
	o := raftconf.OptionsFor(config)
	o.Barrier = index
	err := raftconf.Guard(leader.Status(), cc, o)

	var refusal *membership.VerdictError
	if errors.As(err, &refusal) {
		fmt.Println(index, refusal.Verdict)
	}
	// Output: 2 refused: adding the voter 2 would stop all writes
}

// indexOf reads an entry's index, which raft 3.7 made a pointer.
func indexOf(field any) uint64 {
	if pointer, ok := field.(*uint64); ok {
		return *pointer
	}
	return field.(uint64)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
