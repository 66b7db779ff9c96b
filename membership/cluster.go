package membership

import (
	"slices"

	"github.com/raftguard/raftguard/quorum"
)

// A Cluster is an immutable observation of a raft group. The zero Cluster has
// no members and no quorum, and every change to it is refused.
type Cluster struct {
	c *cluster
}

// cluster is never written once Build has returned it.
type cluster struct {
	members []entry // by ID
	removed []ID    // sorted
	alarms  []Alarm // sorted
	leader  ID

	noLeader, pending, joint, autoLeave bool

	// Set by count.
	unknowns  bool     // whether any liveness or sync is unknown
	tolerance [2]int16 // by world
	config    quorum.Config
	counts    Counts
}

func (c Cluster) get() *cluster {
	if c.c == nil {
		return &cluster{}
	}
	return c.c
}

// Members returns a copy of the members, in ID order.
func (c Cluster) Members() []Member {
	s := c.get()
	members := make([]Member, len(s.members))
	for i := range members {
		members[i] = s.members[i].member()
	}
	return members
}

// Member returns a copy of the member with the given ID, if there is one.
func (c Cluster) Member(id ID) (Member, bool) {
	if m := c.get().find(id); m != nil {
		return m.member(), true
	}
	return Member{}, false
}

// Counts returns the numbers of voters and learners.
func (c Cluster) Counts() Counts { return c.get().counts }

// Quorum returns the voters tallied by [Member.Presence].
func (c Cluster) Quorum() quorum.Config { return c.get().config }

// Leader returns the leader. It is (0, true) if there is known to be none, and
// (0, false) if the leader is not known.
func (c Cluster) Leader() (id ID, known bool) {
	s := c.get()
	return s.leader, s.leader != 0 || s.noLeader
}

// State returns a copy of everything in the cluster, to read, or to edit and
// pass to [Build].
func (c Cluster) State() State {
	s := c.get()
	return State{
		Members:       c.Members(),
		Leader:        s.leader,
		NoLeader:      s.noLeader,
		Removed:       slices.Clone(s.removed),
		Alarms:        slices.Clone(s.alarms),
		ChangePending: s.pending,
		Joint:         s.joint,
		AutoLeave:     s.autoLeave,
	}
}

// AssumeUp returns the cluster with the started members of unknown liveness
// taken as up, and those of unknown sync as caught up unless they are down.
// This is what etcd assumes. A verdict on the result is only as good as the
// assumption.
func (c Cluster) AssumeUp() Cluster {
	s := c.State()
	for i := range s.Members {
		m := &s.Members[i]
		if !m.Started || m.Liveness == Down {
			continue
		}
		m.Liveness = Up
		if m.Sync == SyncUnknown {
			m.Sync = CaughtUp
		}
	}
	assumed, _ := Build(s) // fails only for the zero Cluster, which it returns
	return assumed
}

// find is a binary search that, unlike the generic one, is inlined.
func (c *cluster) find(id ID) *entry {
	for lo, hi := 0, len(c.members); lo < hi; {
		mid := int(uint(lo+hi) / 2)
		switch m := &c.members[mid]; {
		case m.ID == id:
			return m
		case m.ID < id:
			lo = mid + 1
		default:
			hi = mid
		}
	}
	return nil
}

// ids returns the members that match.
func (c *cluster) ids(match func(entry) bool) []ID {
	var ids []ID
	for _, m := range c.members {
		if match(m) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}
