package sim

import (
	"strconv"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/raftguard/raftguard/internal/dev/gen"
)

// snapshotIndex returns the last entry that the node's snapshot covers, or 0.
func (n *node) snapshotIndex() uint64 {
	return value[uint64](gen.Must(n.disk.Snapshot()).Metadata.Index)
}

// takeSnapshot stores the node's state. Its data is the number of changes, since
// the group keeps the writes.
func (g *group) takeSnapshot(n *node) {
	gen.Must(n.disk.CreateSnapshot(n.applied, n.config, []byte(strconv.Itoa(n.changes))))
}

// restoreSnapshot puts the node in the state that its snapshot holds.
func (g *group) restoreSnapshot(n *node) {
	n.applied = n.snapshotIndex()
	n.changes = gen.Must(strconv.Atoi(string(gen.Must(n.disk.Snapshot()).Data)))
	_, config, err := n.disk.InitialState()
	g.check(err)
	n.config = pointerTo[raftpb.ConfState](config)
}

// compact drops all that a running node has applied from its log. If it leads,
// a member that lacks any of that then needs its snapshot.
func (g *group) compact(n *node) {
	if n.raft == nil || n.applied <= n.snapshotIndex() {
		return
	}
	g.takeSnapshot(n)
	g.check(n.disk.Compact(n.applied))
}

// pointerTo takes a value that is a T in raft 3.6 and a *T in 3.7.
func pointerTo[T any](v any) *T {
	if p, ok := v.(*T); ok {
		return p
	}
	t := v.(T)
	return &t
}
