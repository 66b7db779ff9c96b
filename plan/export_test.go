package plan

import (
	"maps"
	"slices"
	"strings"
	"testing"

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

// Alike returns the names of the members whose tasks the search takes as
// interchangeable at its start. In "bc d", the tasks of b and c are.
func Alike(c membership.Cluster, g Goal, o Options) (string, error) {
	s := &search{Options: o}
	start, err := s.begin(c, g)
	if err != nil {
		return "", err
	}
	var words []string
	for _, tasks := range slices.Concat(slices.Collect(maps.Values(start.openTasks()))...) {
		word := ""
		for _, i := range tasks {
			word += s.tasks[i].member.Name
		}
		words = append(words, word)
	}
	slices.Sort(words)
	return strings.Join(words, " "), nil
}

// Explored returns how many clusters the search explores above its last floor.
func Explored(c membership.Cluster, g Goal, o Options) (int, error) {
	s := &search{Options: o}
	start, err := s.begin(c, g)
	if err != nil {
		return 0, err
	}
	s.safestRoute(start)
	return budget - s.budgetLeft, nil
}

// SetBudget changes the search's budget until the test ends.
func SetBudget(t *testing.T, clusters int) {
	usual := budget
	budget = clusters
	t.Cleanup(func() { budget = usual })
}
