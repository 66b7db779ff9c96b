// Package sim tests raftguard against real raft nodes: a deterministic group
// of raft.RawNodes on a simulated network. It is all in test files, because no
// other package but raftconf may link raft.
package sim
