// Raftgroup grows and shrinks an in-process raft group. Every change goes
// through the guard, which turns away those that would stop writes.
package main

import (
	"errors"
	"fmt"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/raftconf"
)

// propose is the only way in which a change reaches raft.
func (g group) propose(leader *node, cc raftpb.ConfChange) error {
	index, err := g.setBarrier(leader)
	if err != nil {
		return err
	}
	o := raftconf.OptionsFor(leader.config)
	o.Barrier = index
	// A quorum holds the barrier by now. Give the others an election timeout.
	for range electionTicks {
		err = raftconf.Guard(leader.Status(), cc, o)
		if !errors.Is(err, membership.ErrUnknownFacts) {
			break
		}
		g.tick()
	}
	if err != nil {
		return err
	}
	return leader.ProposeConfChange(cc)
}

func main() {
	g := group{}
	g.start(1)
	g.run()
	leader := g[1]

	try := func(what string, kind raftpb.ConfChangeType, id uint64) {
		if err := g.propose(leader, raftpb.ConfChange{Type: kind, NodeID: id}); err != nil {
			fmt.Printf("%s: %v\n", what, err)
			return
		}
		g.run()
		fmt.Printf("%s: done, the voters are %v\n", what, leader.Status().Config.Voters)
	}

	try("add 2 as a voter", raftpb.ConfChangeAddNode, 2)
	try("add 2 as a learner", raftpb.ConfChangeAddLearnerNode, 2)
	try("promote 2 before it runs", raftpb.ConfChangeAddNode, 2)
	g.start(2)
	g.run()
	try("promote 2", raftpb.ConfChangeAddNode, 2)

	g.start(3)
	try("add 3 as a learner", raftpb.ConfChangeAddLearnerNode, 3)
	try("promote 3", raftpb.ConfChangeAddNode, 3)

	try("remove the leader", raftpb.ConfChangeRemoveNode, 1)
	delete(g, 3)
	try("remove 2 just after 3 has died", raftpb.ConfChangeRemoveNode, 2)
	try("remove 3", raftpb.ConfChangeRemoveNode, 3)

	must(leader.Propose([]byte("hello")))
	g.run()
	fmt.Println("2 has applied", g[2].applied)
}
