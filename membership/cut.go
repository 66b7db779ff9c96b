package membership

import (
	"cmp"
	"slices"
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
			s.Member(ch.id).Liveness = Up // else the rule stops before it reads the cuts
		}
	})
	if err != nil {
		e.flaw = err.Error()
		return
	}
	e.leaderless[worst] = !next.c.canBeLed(worst)
	e.leaderless[best] = !next.c.canBeLed(best)
}

// canBeLed reports whether the leader reaches a quorum or, if it is gone or not
// known, whether some voter does.
func (c *cluster) canBeLed(w world) bool {
	anyVoter := slices.ContainsFunc(c.Members, func(m Member) bool {
		return m.Role.Votes() && w.isUp(m) && c.reachesQuorum(m.ID, w)
	})
	leader := c.Member(c.Leader)
	switch {
	case leader == nil, leader.Presence() == Down:
		return anyVoter
	case leader.Presence() == Up:
		// A leader that runs keeps its followers from electing another.
		return c.reachesQuorum(leader.ID, w)
	case w == worst:
		return anyVoter && c.reachesQuorum(leader.ID, w)
	}
	return anyVoter
}

func (c *cluster) reachesQuorum(id ID, w world) bool {
	reached := c.without(func(m Member) bool { return c.isCut(id, m.ID) })
	return w.tolerance(&reached) >= 0
}
