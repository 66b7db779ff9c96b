package membership

import (
	"cmp"
	"slices"

	"github.com/raftguard/raftguard/quorum"
)

// A Cut is two members that are known not to reach each other, in either order.
// The zero Cut is invalid.
type Cut [2]ID

func (cut Cut) sorted() Cut { return Cut{min(cut[0], cut[1]), max(cut[0], cut[1])} }

func compareCuts(a, b Cut) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) }

func (c *cluster) isCut(a, b ID) bool {
	_, found := slices.BinarySearchFunc(c.Cuts, Cut{a, b}.sorted(), compareCuts)
	return found
}

// countCuts corrects the count for cuts that leave nobody a quorum, as when
// three voters are up and no two reach each other.
func (c *cluster) countCuts() {
	if c.Incomplete {
		return // the count shows nothing anyway
	}
	c.holdsQuorum[worst] = c.someVoterReachesQuorum(worst.isUp)
	c.holdsQuorum[best] = c.someVoterReachesQuorum(best.isUp)
	runs := func(m Member) bool { return m.Presence() == Up }
	c.present.Partitioned = c.present.Status() == quorum.Held && !c.someVoterReachesQuorum(runs)
}

// measureCuts finds out whether anyone could lead after the change. Counting is
// not enough once links are cut. With three voters a, b and c, all up, and b cut
// from c, two are left if a stops. Yet neither can get the other's vote.
//
// Unlike the rest of the effect, this builds the next cluster. It runs only
// where there are cuts.
func (e *effect) measureCuts(c Cluster, ch Change) {
	next, err := c.Edit(func(s *State) {
		s.apply(ch)
		if ch.Kind() == KindTransferLeader {
			// If the target is not up, the rule stops before it reads the cuts.
			*s.Member(ch.id) = Member{ID: ch.id, Role: s.Member(ch.id).Role, Liveness: Up}
		}
	})
	if err != nil {
		e.flaw = err.Error()
		return
	}
	e.leaderless[worst] = e.leaderless[worst] || !next.c.canBeLed(worst)
	e.leaderless[best] = e.leaderless[best] || !next.c.canBeLed(best)
	if ch.Kind() == KindJoint {
		// On the way, one leader must reach a quorum of both halves, even if it then leaves.
		e.measureCuts(c, EnterJoint(ch.Parts()...))
	}
}

// canBeLed reports whether the leader reaches a quorum or, if it is gone or not
// known, whether some voter does.
func (c *cluster) canBeLed(w world) bool {
	leader := c.Member(c.Leader)
	withoutLeader := c.someVoterReachesQuorum(w.isUp)
	if leader == nil || leader.Presence() == Down {
		return withoutLeader
	}
	// A leader that runs keeps its followers from electing another.
	withLeader := c.reachesQuorum(leader.ID, w.isUp)
	switch {
	case leader.Standing() == Up:
		return withLeader
	case leader.Planned, w == worst:
		return withLeader && withoutLeader
	}
	return withoutLeader
}

func (c *cluster) someVoterReachesQuorum(isUp func(Member) bool) bool {
	return slices.ContainsFunc(c.Members, func(m Member) bool {
		return m.Role.Votes() && isUp(m) && c.reachesQuorum(m.ID, isUp)
	})
}

// reachesQuorum reports whether a member, while it runs, gets the votes of a quorum.
func (c *cluster) reachesQuorum(id ID, isUp func(Member) bool) bool {
	var reached quorum.Config
	for _, m := range c.Members {
		vote := Down
		if m.ID == id || isUp(m) && !c.isCut(id, m.ID) {
			vote = Up
		}
		c.addVotes(&reached, m.Role, vote, 1)
	}
	return reached.Status() == quorum.Held
}
