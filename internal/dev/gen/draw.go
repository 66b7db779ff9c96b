package gen

import (
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/raftguard/raftguard/membership"
)

// ids is tiny, so that changes hit members, former members and strangers alike.
var ids = []membership.ID{1, 2, 3, 4, 5, 6, 7, 1 << 63, math.MaxUint64}

// Pick draws one of the options.
func Pick[T any](t *rapid.T, label string, options ...T) T {
	return rapid.SampledFrom(options).Draw(t, label)
}

// rarely is true about one time in eight.
func rarely(t *rapid.T, label string) bool { return rapid.IntRange(0, 7).Draw(t, label) == 5 }

// Cluster draws a valid cluster of up to seven members, sometimes joint.
func Cluster(t *rapid.T) membership.Cluster {
	order := rapid.Permutation(ids).Draw(t, "ids")
	s := membership.State{Joint: rarely(t, "joint"), ChangePending: rarely(t, "pending"), Removed: order[8:]}
	roles := []membership.Role{membership.Voter, membership.Voter, membership.Learner}
	if s.Joint {
		roles = append(roles, membership.Incoming, membership.Outgoing, membership.Demoting)
		s.AutoLeave = rapid.Bool().Draw(t, "autoLeave")
	}
	for i, id := range order[:rapid.IntRange(1, 7).Draw(t, "size")] {
		m := member(t, id)
		if i > 0 {
			m.Role = Pick(t, "role", roles...)
		}
		s.Members = append(s.Members, m)
	}
	if s.NoLeader = rarely(t, "noLeader"); !s.NoLeader && rapid.Bool().Draw(t, "leaderKnown") {
		s.Leader = order[0]
	}
	if rarely(t, "alarm") {
		s.Alarms = []membership.Alarm{{Member: Pick(t, "alarmed", ids...), Type: membership.NoSpace}}
	}
	return Must(membership.Build(s))
}

// Troubled draws a [Cluster] that may also have cuts, corrupt and unconfirmed
// members, log ends, and an incomplete list.
func Troubled(t *rapid.T) membership.Cluster {
	c := Cluster(t)
	anyMember := func() membership.ID { return Pick(t, "troubled", c.Members()...).ID }
	return Edit(c, func(s *membership.State) {
		s.Incomplete = rarely(t, "incomplete")
		if rarely(t, "corrupt") {
			s.Alarms = append(s.Alarms, membership.Alarm{Member: anyMember(), Type: membership.Corrupt})
		}
		if rarely(t, "unconfirmed") {
			m := s.Member(anyMember())
			m.Unconfirmed = true
			m.LastTerm = 3
			m.LastIndex = membership.IndexAt(1000)
		}
		if rarely(t, "stuck") {
			s.Member(anyMember()).Stuck = true
		}
		if rarely(t, "planned") {
			s.Member(anyMember()).Planned = true
		}
		s.TwoClusters = rarely(t, "twoClusters") && rarely(t, "surely")
		s.Links = Pick(t, "links", membership.LinksStated, membership.LinksStated, membership.LinksUnproved)
		s.LearnerUpdate = Pick(t, "learnerUpdate", membership.Safe, membership.Safe, membership.SafetyUnknown, membership.Unsafe)
		// With cuts and a leader of unknown liveness the rule is cautious, not
		// exact: it may be undecided where every world refuses.
		if leader := s.Member(s.Leader); leader != nil && leader.Presence() != membership.Down && leader.Standing() != membership.Up {
			return
		}
		for range Pick(t, "cuts", 0, 0, 1, 2, 4) {
			if cut := (membership.Cut{anyMember(), anyMember()}); cut[0] != cut[1] {
				s.Cuts = append(s.Cuts, cut)
			}
		}
	})
}

func member(t *rapid.T, id membership.ID) membership.Member {
	m := membership.Member{
		ID: id, Role: membership.Voter,
		Name:      Pick(t, "name", "a", "b", "", "\x1b[2J\u009b", "é"),
		Zone:      Pick(t, "zone", "", "east", "west"),
		PeerURLs:  []string{URL(slices.Index(ids, id))},
		Unstarted: rarely(t, "unstarted"),
		Liveness:  Pick(t, "liveness", membership.Up, membership.Up, membership.Up, membership.LivenessUnknown, membership.Down),
		Sync:      Pick(t, "sync", membership.CaughtUp, membership.CaughtUp, membership.SyncUnknown, membership.Lagging),
	}
	if rapid.Bool().Draw(t, "indexed") {
		m.Index = membership.IndexAt(Pick[uint64](t, "index", 0, 899, 900, 1000, math.MaxUint64))
	}
	return m
}

// Change draws a change of any kind, which more often than not fits c.
func Change(t *rapid.T, c membership.Cluster) membership.Change {
	parts := func() []membership.Change {
		part := rapid.Custom(func(t *rapid.T) membership.Change { return Single(t, c) })
		return rapid.SliceOfNDistinct(part, 1, 3, membership.Change.ID).Draw(t, "parts")
	}
	target := func() membership.ID { return Pick(t, "target", c.Members()...).ID }
	if c.Quorum().Joint() && rapid.Bool().Draw(t, "leave") {
		return membership.LeaveJoint()
	}
	switch Pick(t, "kind", "single", "single", "single", "joint", "stop", "enter", "transfer", "leave") {
	case "joint":
		return membership.Joint(parts()...)
	case "enter":
		return membership.EnterJoint(parts()...)
	case "leave":
		return membership.LeaveJoint()
	case "transfer":
		return membership.TransferLeader(target())
	case "stop":
		return membership.Stop(target(), target())
	}
	return Single(t, c)
}

// Single draws an addition, a promotion, a demotion or a removal.
func Single(t *rapid.T, c membership.Cluster) membership.Change {
	if rarely(t, "blind") {
		return Pick(t, "op", membership.AddVoter, membership.AddLearner, membership.Promote,
			membership.Demote, membership.Remove)(Pick(t, "id", ids...))
	}
	m, flip := Pick(t, "target", c.Members()...), membership.Demote
	if m.Role == membership.Learner {
		flip = membership.Promote
	}
	fresh := Pick[membership.ID](t, "fresh", 0x20, 0x21, 0x22)
	return Pick(t, "op", flip(m.ID), membership.Remove(m.ID), flip(m.ID), membership.AddVoter(fresh), membership.AddLearner(fresh))
}

// Limits draws limits, often none.
func Limits(t *rapid.T) membership.Limits {
	return membership.Limits{
		MaxLearners:  Pick(t, "maxLearners", 0, 0, 1, 2),
		MinVoters:    Pick(t, "minVoters", 0, 0, 2, 3),
		MinTolerance: Pick(t, "minTolerance", 0, 0, 1, 2),
	}
}

// Resolve draws one way for c's unknown liveness and sync to turn out. A member
// that never started stays as it is: it counts as down. An unconfirmed learner
// turns out to be up, since its own word is taken.
func Resolve(t *rapid.T, c membership.Cluster) membership.Cluster {
	return Edit(c, func(s *membership.State) {
		for i := range s.Members {
			m := &s.Members[i]
			unprovedVoter := m.Role.Votes() && m.Standing() == membership.LivenessUnknown
			if m.Presence() == membership.LivenessUnknown || unprovedVoter {
				m.Liveness = Pick(t, "turnsOut", membership.Up, membership.Down)
			}
			m.Unconfirmed = false
			m.Stuck = false
			if m.Sync == membership.SyncUnknown {
				m.Sync = Pick(t, "syncs", membership.CaughtUp, membership.Lagging)
			}
		}
	})
}
