package raftconf_test

import (
	"fmt"
	"log"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/raftconf"
)

// raft's AddNode adds or promotes, depending on the cluster.
func ExampleFromConfChange() {
	c, err := raftconf.FromConfState(&raftpb.ConfState{Voters: []uint64{1}, Learners: []uint64{2}})
	if err != nil {
		log.Fatal(err)
	}
	changes, err := raftpb.ConfChangesFromString("v2 v3")
	if err != nil {
		log.Fatal(err)
	}
	ch, err := raftconf.FromConfChange(c, &raftpb.ConfChangeV2{Changes: changes})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ch, membership.Check(c, ch).Outcome())
	// Output: joint(promote 2, add-voter 3) undecided
}
