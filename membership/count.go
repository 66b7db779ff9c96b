package membership

import (
	"slices"

	"github.com/raftguard/raftguard/quorum"
)

// Counts are the sizes of a cluster. In a joint configuration, a member that
// votes in either half is a voter. The zero Counts are those of no cluster.
type Counts struct {
	Voters, Learners               int
	StartedVoters, StartedLearners int
}

// count is the one loop that counts a cluster.
func (c *cluster) count() {
	for i := range c.members {
		m := &c.members[i]
		all, started := &c.counts.Voters, &c.counts.StartedVoters
		if m.Role == Learner {
			all, started = &c.counts.Learners, &c.counts.StartedLearners
		}
		*all++
		if m.Started {
			*started++
		}
		c.seat(&c.config, m.Role, m.presence(), 1)
		c.unknowns = c.unknowns || m.Liveness == LivenessUnknown || m.Sync == SyncUnknown
	}
	c.tolerance = [2]int16{worst: int16(worst.tolerance(&c.config)), best: int16(best.tolerance(&c.config))}
}

// seat adds n members to the halves of config in which the role votes.
func (c *cluster) seat(config *quorum.Config, r Role, l Liveness, n int) {
	if r.votesAfter() {
		tally(&config.Incoming, l, n)
	}
	if c.joint && r.votedBefore() {
		tally(&config.Outgoing, l, n)
	}
}

func tally(t *quorum.Tally, l Liveness, n int) {
	switch l {
	case Up:
		t.Up += n
	case Down:
		t.Down += n
	default:
		t.Unknown += n
	}
}

// fail moves m's votes in config to down.
func (c *cluster) fail(config *quorum.Config, m *entry) {
	c.seat(config, m.Role, m.presence(), -1)
	c.seat(config, m.Role, Down, 1)
}

// without returns the tallies as they would be if the matching members failed.
func (c *cluster) without(match func(entry) bool) quorum.Config {
	config := c.config
	for i := range c.members {
		if m := &c.members[i]; match(*m) {
			c.fail(&config, m)
		}
	}
	return config
}

// CriticalZones returns the zones, sorted, whose loss would certainly take
// quorum with it. It returns none if quorum is lost already.
func (c Cluster) CriticalZones() []string {
	s := c.get()
	if s.config.Status() == quorum.Lost {
		return nil
	}
	left := map[string]quorum.Config{}
	for i := range s.members {
		m := &s.members[i]
		if m.rare == nil || m.rare.zone == "" {
			continue
		}
		zone := m.rare.zone
		config, seen := left[zone]
		if !seen {
			config = s.config
		}
		s.fail(&config, m)
		left[zone] = config
	}
	var zones []string
	for zone, config := range left {
		if config.Status() == quorum.Lost {
			zones = append(zones, zone)
		}
	}
	slices.Sort(zones)
	return zones
}
