package membershiptest

import (
	"iter"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// smallWords are the members of which small clusters are made, the plainest first.
var smallWords = []string{
	"up", "down", "unstarted", "up:lagging",
	"learner:up", "learner:down", "learner:unstarted", "learner:up:lagging",
}

// SmallClusters yields every cluster of up to maxMembers, in order of size. Each
// member is a voter or a learner, and is up, lagging, down or never started. No
// fact is unknown. The first member leads, if there is a quorum.
//
// Clusters that differ only in the order of their members come once. There are
// some six thousand of up to seven members.
func SmallClusters(maxMembers int) iter.Seq[membership.Cluster] {
	return func(yield func(membership.Cluster) bool) {
		for size := 1; size <= maxMembers; size++ {
			for line := range choices(smallWords, size) {
				if strings.HasPrefix(line[0], "learner") {
					continue // there is no voter
				}
				c, possible := withLeader(Sketch(strings.Join(line, " ")))
				if possible && !yield(c) {
					return
				}
			}
		}
	}
}

// choices yields each way to choose n of the words, with repeats, in the words' order.
func choices(words []string, n int) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		if n == 0 {
			yield(nil)
			return
		}
		for i, first := range words {
			for rest := range choices(words[i:], n-1) {
				if !yield(append([]string{first}, rest...)) {
					return
				}
			}
		}
	}
}

// withLeader has the first member lead if there is a quorum. It reports false if
// that member is not fit to, since then every voter that is up lags behind nobody.
func withLeader(c membership.Cluster) (membership.Cluster, bool) {
	s := c.State()
	s.NoLeader = !hasQuorum(c)
	if s.NoLeader {
		return must(membership.Build(s)), true
	}
	first := s.Members[0]
	s.Leader = first.ID
	return must(membership.Build(s)), first.Liveness == membership.Up && first.Sync == membership.CaughtUp
}
