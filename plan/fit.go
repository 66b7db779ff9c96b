package plan

import "github.com/raftguard/raftguard/membership"

// takesPart reports whether a member can be counted on in its role. A voter must
// be proved. A learner's own word will do, since no quorum rests on it.
func takesPart(m membership.Member) bool {
	if m.Role.Votes() || m.Planned {
		return m.Standing() == membership.Up
	}
	return m.Presence() == membership.Up
}

// isFit reports whether there is nothing to wait for in a member.
func isFit(m membership.Member) bool { return takesPart(m) && m.Sync == membership.CaughtUp }

// lags reports whether waiting is all that a member needs.
func lags(m membership.Member) bool { return takesPart(m) && m.Sync == membership.Lagging }

// makeFit is what a wait for a member achieves.
func makeFit(m *membership.Member) {
	m.Started = true
	m.Liveness = membership.Up
	m.Unconfirmed = false
	m.Stuck = false
	m.Assumed = false
	m.Sync = membership.CaughtUp
	m.Index = membership.Index{}
}

// atBest returns the cluster with good news for every fact that is not known.
func atBest(c membership.Cluster) membership.Cluster {
	best, _ := c.Edit(func(s *membership.State) { // only facts change, so it cannot fail
		s.Links = membership.LinksStated
		if s.LearnerUpdate == membership.SafetyUnknown {
			s.LearnerUpdate = membership.Safe
		}
		for i := range s.Members {
			m := &s.Members[i]
			if m.Presence() == membership.Down {
				continue
			}
			m.Liveness = membership.Up
			m.Unconfirmed = false
			m.Stuck = false
			if m.Sync == membership.SyncUnknown {
				m.Sync = membership.CaughtUp
			}
		}
	})
	return best
}
