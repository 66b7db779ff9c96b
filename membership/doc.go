// Package membership decides whether a raft membership change is safe: will
// the cluster still take writes afterwards?
//
// Describe what you observed with [New] or [Build], then ask [Check]. The
// [Verdict] is allowed only if the change is safe however the unknown facts
// turn out, refused only if it is unsafe however they turn out, and otherwise
// undecided. It is about the state observed: a member can fail a moment later.
//
// [Cluster], [Change] and [Verdict] are immutable and safe to share between
// goroutines. Their zero values fail closed. Codes are stable; prose is not.
package membership
