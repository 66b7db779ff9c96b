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
func propose(leader *node, cc raftpb.ConfChange) error {
	if err := raftconf.Guard(leader.Status(), cc, raftconf.Options{CheckQuorum: true}); err != nil {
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
		// Raft clears its activity flags once an election timeout, which leaves a
		// verdict undecided until the next heartbeat. So ask a second time.
		err := propose(leader, raftpb.ConfChange{Type: kind, NodeID: id})
		if errors.Is(err, membership.ErrUnknownFacts) {
			leader.Tick()
			for g.deliver() {
			}
			err = propose(leader, raftpb.ConfChange{Type: kind, NodeID: id})
		}
		if err != nil {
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

	delete(g, 3)
	g.run()
	try("remove 2 while 3 is silent", raftpb.ConfChangeRemoveNode, 2)
	try("remove 3", raftpb.ConfChangeRemoveNode, 3)

	must(leader.Propose([]byte("hello")))
	g.run()
	fmt.Println("2 has applied", g[2].applied)
}
