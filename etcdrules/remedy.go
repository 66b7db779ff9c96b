package etcdrules

import (
	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/membership"
)

// Remedy returns [membership.Verdict.Remedy] with the etcdctl command that
// carries it out, where there is one.
func Remedy(v membership.Verdict) string { return advice.Tools{}.Remedy(v).Plain() }
