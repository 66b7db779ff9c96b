// Raftgroup grows and shrinks a group of raft nodes in one process. Every change
// goes through a Proposer, which turns away those that would stop writes.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/raftguard/raftguard/membership"
)

// change is the only way in which a configuration change reaches raft.
func (n *node) change(ctx context.Context, cc raftpb.ConfChange) error {
	err := n.proposer.Propose(ctx, cc) // in place of n.ProposeConfChange
	var refusal *membership.VerdictError
	if errors.As(err, &refusal) {
		return fmt.Errorf("%v\n  next: %s", refusal.Verdict, refusal.Verdict.Remedy())
	}
	return err
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var g group
	leader := g.start(ctx, 1)
	leader.awaitLeadership()

	try := func(what string, kind raftpb.ConfChangeType, id uint64) {
		if err := leader.change(ctx, raftpb.ConfChange{Type: kind, NodeID: id}); err != nil {
			fmt.Printf("%s: %v\n", what, err)
			return
		}
		fmt.Printf("%s: done, the voters are %v\n", what, leader.Status().Config.Voters)
	}

	try("add 2 as a voter", raftpb.ConfChangeAddNode, 2)
	try("add 2 as a learner", raftpb.ConfChangeAddLearnerNode, 2)
	try("promote 2 before it runs", raftpb.ConfChangeAddNode, 2)
	second := g.start(ctx, 2)
	try("promote 2", raftpb.ConfChangeAddNode, 2)

	third := g.start(ctx, 3)
	try("add 3 as a learner", raftpb.ConfChangeAddLearnerNode, 3)
	try("promote 3", raftpb.ConfChangeAddNode, 3)

	third.Stop()
	try("remove 2 just after 3 has died", raftpb.ConfChangeRemoveNode, 2)
	try("remove 3", raftpb.ConfChangeRemoveNode, 3)
	try("remove the leader", raftpb.ConfChangeRemoveNode, 1)

	must(leader.Propose(ctx, []byte("hello")))
	fmt.Println("2 has applied", <-second.applied)
}
