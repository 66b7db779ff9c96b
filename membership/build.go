package membership

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxMembers is the most members that a [Cluster] holds.
const MaxMembers = 1000

// State is the editable form of a [Cluster]. Only Members is required.
type State struct {
	Members []Member

	// Leader is zero if the leader is not known, or if NoLeader is set.
	Leader ID
	// NoLeader says that the cluster is known to have no leader.
	NoLeader bool

	// Removed lists former members, whose IDs must not be used again.
	Removed []ID
	Alarms  []Alarm

	// ChangePending says that a change was proposed and the voters that are up
	// have not all applied it. A request that timed out may still be pending.
	ChangePending bool

	// Joint says that the configuration is joint. The roles cannot tell: adding
	// two learners at once gives two equal halves.
	Joint bool
	// AutoLeave says that raft will leave the joint configuration by itself.
	AutoLeave bool
}

// New returns a cluster of the given members, whose leader is not known.
// Use [Build] to say more.
func New(members ...Member) (Cluster, error) {
	return Build(State{Members: members})
}

// Build returns the cluster that s describes, and keeps no reference to s.
// Its errors match [ErrInvalid].
func Build(s State) (Cluster, error) {
	if len(s.Members) > MaxMembers {
		return Cluster{}, invalidCluster(errTooManyMembers())
	}
	c := &cluster{members: entriesOf(s.Members)}
	c.leader, c.noLeader, c.pending, c.joint, c.autoLeave = s.Leader, s.NoLeader, s.ChangePending, s.Joint, s.AutoLeave
	c.removed, c.alarms = sortedSet(s.Removed, cmp.Compare), sortedSet(s.Alarms, compareAlarms)
	if err := c.checkMembers(); err != nil {
		return Cluster{}, invalidCluster(err)
	}
	c.count()
	if err := c.checkWhole(); err != nil {
		return Cluster{}, invalidCluster(err)
	}
	return Cluster{c}, nil
}

func (c *cluster) checkMembers() error {
	for i := range c.members {
		switch m := &c.members[i]; {
		case m.ID == 0:
			return errors.New("a member has the ID 0")
		case i > 0 && m.ID == c.members[i-1].ID:
			return fmt.Errorf("duplicate member ID %v", m.ID)
		case m.Role < Voter || m.Role > Demoting:
			return fmt.Errorf("member %v has no valid role", m.ID)
		case m.Role > Learner && !c.joint:
			return fmt.Errorf("member %v is %v, but the cluster is not joint", m.ID, m.Role)
		case m.Liveness > Down:
			return fmt.Errorf("member %v has the liveness %v", m.ID, m.Liveness)
		case m.Sync > Lagging:
			return fmt.Errorf("member %v has the sync %v", m.ID, m.Sync)
		}
	}
	return nil
}

func (c *cluster) checkWhole() error {
	switch {
	case len(c.members) == 0:
		return errors.New("it is empty: there are no members")
	case c.config.Incoming.Voters() == 0:
		return errors.New("it has no voter that stays")
	case c.joint && !c.config.Joint():
		return errors.New("it is joint, but its old half has no voter")
	case c.autoLeave && !c.joint:
		return errors.New("it has auto-leave set, but is not joint")
	case c.leader != 0 && c.noLeader:
		return fmt.Errorf("it has both the leader %v and no leader", c.leader)
	case c.leader != 0 && c.find(c.leader) == nil:
		return fmt.Errorf("the leader %v is not a member", c.leader)
	}
	for _, id := range c.removed {
		if id == 0 {
			return errors.New("a removed member has the ID 0")
		}
		if c.find(id) != nil {
			return fmt.Errorf("%v is both a member and removed", id)
		}
	}
	for _, a := range c.alarms {
		if a.Type == "" || strings.Trim(string(a.Type), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
			return errors.New("an alarm's type must be a word in capitals, such as NOSPACE")
		}
	}
	return nil
}

func invalidCluster(cause error) error { return fmt.Errorf("%w cluster: %w", ErrInvalid, cause) }

func errTooManyMembers() error { return errors.New("it has over 1,000 members") }

func sortedSet[T comparable](items []T, compare func(a, b T) int) []T {
	if len(items) == 0 {
		return nil
	}
	items = slices.Clone(items)
	slices.SortFunc(items, compare)
	return slices.Compact(items)
}

func compareAlarms(a, b Alarm) int {
	return cmp.Or(cmp.Compare(a.Member, b.Member), cmp.Compare(a.Type, b.Type))
}
