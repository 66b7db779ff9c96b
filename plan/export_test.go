package plan

import (
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// Bounds returns what a search expects before it starts: the fewest steps, and the voters at the goal.
func Bounds(c membership.Cluster, g Goal, o Options) (int, quorum.Tally, error) {
	s := &search{Options: o}
	start, err := s.begin(c, g)
	if err != nil {
		return 0, quorum.Tally{}, err
	}
	return start.fewestStepsLeft(), s.goalTally, nil
}
