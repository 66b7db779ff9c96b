package plan

import (
	"iter"
	"slices"

	"github.com/raftguard/raftguard/membership"
)

// A move takes a walk some steps on, and reports whether they are all safe.
type move func(*walk) bool

// leastSteps returns a lower bound on the steps to the goal.
func (w *walk) leastSteps() int {
	leader, _ := w.cluster.Leader()
	steps, changes := 0, 0
	for i := range w.tasks {
		switch m := &w.tasks[i].member; w.stage(i) {
		case absent:
			steps, changes = steps+3, changes+1
		case listed:
			steps, changes = steps+1, changes+1
			if m.Presence() == membership.Down {
				steps++
			}
		case ready:
			changes++
		case unwanted:
			if steps += 2; m.Role.Votes() {
				changes++
			} else {
				steps++
			}
			if m.ID == leader && m.Presence() != membership.Down {
				steps++
			}
		default:
		}
	}
	if w.Joint {
		changes = min(changes, 2)
	}
	return steps + changes
}

// successors yields the walks that one safe move leads to. Those that keep the
// loss of a zone survivable come first.
func (w *walk) successors(distance int) iter.Seq[*walk] {
	const mostHeldBack = 16
	return func(yield func(*walk) bool) {
		var exposed []*walk
		for alike := range w.moves() {
			switch next := w.tryOne(alike, distance); {
			case next == nil:
			case next.exposure > 0 && len(exposed) < mostHeldBack:
				exposed = append(exposed, next)
			case next.exposure > 0 && w.left <= 0:
			case !yield(next):
				return
			}
		}
		for _, next := range exposed {
			if !yield(next) {
				return
			}
		}
	}
}

// tryOne takes the first safe move of some that the safety rule cannot tell
// apart. The others are there because a policy can.
func (w *walk) tryOne(alike iter.Seq[move], distance int) *walk {
	for m := range alike {
		next := w.fork()
		if m(next) {
			if w.floor > 0 && slices.ContainsFunc(next.steps, func(d draft) bool { return d.tolerance < w.floor }) {
				return nil
			}
			return next
		}
		if distance < w.nearest {
			w.nearest, w.deadEnd = distance, next.refusal
		}
		if len(w.Policies) == 0 {
			break
		}
	}
	return nil
}

// A class is all that the rule and the cost see of a task.
type class struct {
	rank     rank
	zone     string
	role     membership.Role
	presence membership.Liveness
	sync     membership.Sync
	young    bool
	// alone is set for a task like no other: it leads, or shares a URL.
	alone membership.ID
}

// A rank is the order in which moves are tried, which settles ties.
type rank int

const (
	removeDead    rank = iota // a member that is not up, or a learner
	prepareListed             // finish what was begun
	promoteReady
	removeSurplus // replace members one by one, rather than double the cluster
	addNew
	removeLive
	removeLeader
	ranks
)

func (w *walk) classify(i int) class {
	m := &w.tasks[i].member
	c := class{zone: m.Zone, role: m.Role, presence: m.Presence(), sync: m.Sync}
	leader, _ := w.cluster.Leader()
	switch stage := w.stage(i); {
	case stage == absent:
		c.rank = addNew
	case stage == listed:
		c.rank = prepareListed
	case stage == ready:
		c.rank, c.young = promoteReady, w.stages[i]&young != 0
	case m.ID == leader && c.presence != membership.Down:
		c.rank, c.alone = removeLeader, m.ID
	case c.presence != membership.Up || !m.Role.Votes():
		c.rank = removeDead
	case w.cluster.Counts().Voters > w.final.Voters():
		c.rank = removeSurplus
	default:
		c.rank = removeLive
	}
	if w.tasks[i].unique {
		c.alone = m.ID
	}
	return c
}

// moves yields the possible moves, in groups that are alike.
func (w *walk) moves() iter.Seq[iter.Seq[move]] {
	var groups [ranks][][]int
	at := map[class]int{}
	for i := range w.tasks {
		if w.stage(i) == done {
			continue
		}
		c := w.classify(i)
		n, seen := at[c]
		if !seen {
			n, at[c] = len(groups[c.rank]), len(groups[c.rank])
			groups[c.rank] = append(groups[c.rank], nil)
		}
		groups[c.rank][n] = append(groups[c.rank][n], i)
	}
	order := []rank{removeDead, prepareListed, promoteReady, removeSurplus, addNew, removeLive, removeLeader}
	if w.Joint { // line up the learners for one swap
		order = []rank{prepareListed, addNew, promoteReady, removeDead, removeSurplus, removeLive, removeLeader}
	} else if len(groups[prepareListed])+len(groups[promoteReady]) > 0 {
		groups[addNew] = nil
	}

	return func(yield func(iter.Seq[move]) bool) {
		for _, r := range order {
			if r == promoteReady && w.Joint {
				for _, m := range w.swaps(&groups) {
					if !yield(slices.Values([]move{m})) {
						return
					}
				}
			}
			for _, group := range groups[r] {
				if !yield(advanceOneOf(group)) {
					return
				}
			}
		}
	}
}

func advanceOneOf(tasks []int) iter.Seq[move] {
	return func(yield func(move) bool) {
		for _, i := range tasks {
			if !yield(func(w *walk) bool { return w.advance(i) }) {
				return
			}
		}
	}
}

// swaps returns the joint changes worth trying: every ready learner for every
// unwanted voter, or else for as many of them.
func (w *walk) swaps(groups *[ranks][][]int) []move {
	in := slices.Concat(groups[promoteReady]...)
	out := slices.Concat(slices.Concat(groups[removeDead], groups[removeSurplus], groups[removeLive], groups[removeLeader])...)
	out = slices.DeleteFunc(out, func(i int) bool { return !w.tasks[i].member.Role.Votes() })
	if len(in) == 0 || len(out) == 0 {
		return nil
	}
	moves := []move{func(w *walk) bool { return w.swap(in, out) }}
	if len(in) < len(out) {
		moves = append(moves, func(w *walk) bool { return w.swap(in, out[:len(in)]) })
	}
	return moves
}
