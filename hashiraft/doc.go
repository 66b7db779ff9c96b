// Package hashiraft guards the membership changes of github.com/hashicorp/raft.
//
// A [Guard] has the four methods by which a leader changes its configuration:
//
//	guard := hashiraft.New(r, transport, hashiraft.Options{})
//	err := guard.AddVoter(ctx, id, address)
//
// Each first appends a barrier, and asks every server whether it has stored that
// entry. The change is made only if those that have are enough for writes to go on.
//
// The package is a module of its own, so that only its importers require
// hashicorp/raft.
package hashiraft
