// Package raftconf connects raftguard to go.etcd.io/raft/v3, 3.6 or 3.7.
//
// On the leader, first propose a barrier: any entry that the application
// ignores. Once the leader has applied it, pass its index:
//
//	o := raftconf.OptionsFor(config)
//	o.Barrier = index
//	if err := raftconf.Guard(node.Status(), cc, o); err != nil {
//		return err
//	}
//	return node.ProposeConfChange(ctx, cc)
//
// A member then counts as up only if it holds the barrier, which proves that it
// takes entries now. While the error matches [membership.ErrUnknownFacts], some
// member has not acknowledged it yet: ask again for up to an election timeout,
// and then give up.
//
// Without a barrier there are only raft's flags, which prove nobody. A change
// that needs a follower is then undecided.
//
// Guard one change at a time, each with a new barrier, and wait until it is
// applied: a verdict is about the configuration that it was given.
//
// Malformed input gives an error that matches [membership.ErrInvalid].
//
// Do not link this package into an etcd 3.5 binary. That has its own copy of
// raft, and the two panic at start-up. Package etcdrules serves it instead.
package raftconf
