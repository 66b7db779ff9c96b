package etcdview

import (
	"cmp"
	"maps"
	"slices"

	"github.com/raftguard/raftguard/membership"
)

// A sighting is all that was seen at one member's endpoints.
type sighting struct {
	healthy bool
	silent  *place
}

// sightings credits each endpoint to the one member that it belongs to.
func (m *merger) sightings() error {
	owners := map[endpoint][]membership.ID{}
	for _, id := range sortedKeys(m.list.rows) {
		for _, url := range m.list.rows[id].clients {
			e := endpointOf(url)
			owners[e] = append(owners[e], id)
			if bare := (endpoint{host: e.host}); bare != e && !slices.Contains(owners[bare], id) {
				owners[bare] = append(owners[bare], id)
			}
		}
	}

	m.seen = map[membership.ID]sighting{}
	byName := func(a, b endpoint) int { return cmp.Or(cmp.Compare(a.host, b.host), cmp.Compare(a.scheme, b.scheme)) }
	for _, e := range slices.SortedFunc(maps.Keys(m.endpoints), byName) {
		c := m.endpoints[e]
		ids := slices.Compact(slices.Sorted(slices.Values(slices.Concat(owners[e], c.ids))))
		switch {
		case c.barred != nil && c.answered == nil:
			m.note("%v: the call failed for a reason, such as a login or a certificate, that says nothing about liveness", *c.barred)
		case len(ids) != 1 && c.silent != nil:
			m.note("%v: the endpoint that failed is the client URL of %d members, so none is marked down", *c.silent, len(ids))
		case len(ids) != 1:
		case c.answered != nil && c.silent != nil:
			return errorAt(*c.silent, "%v did not answer here, and did at %v; keep only the latest", ids[0], *c.answered)
		default:
			s := m.seen[ids[0]]
			m.seen[ids[0]] = sighting{healthy: s.healthy || c.healthy, silent: cmp.Or(s.silent, c.silent)}
		}
	}
	return nil
}

// leader concludes who leads. A voter gives up a leader that it has not heard
// from for an election timeout. A learner never does, so its word counts only
// if no voter names a leader, and the one it means may still be there.
func (m *merger) leader() error {
	var voters, learners []*status
	unheard := map[membership.ID]bool{}
	for _, member := range m.state.Members {
		switch s := m.statuses[member.ID]; {
		case s == nil && member.Role.Votes() && m.seen[member.ID].silent == nil:
			unheard[member.ID] = true
		case s == nil:
		case member.Role.Votes() || s.leader == s.id:
			voters = append(voters, s)
		default:
			learners = append(learners, s)
		}
	}
	if !slices.ContainsFunc(voters, func(s *status) bool { return s.leader != 0 }) {
		voters = append(voters, slices.DeleteFunc(learners, func(s *status) bool {
			return s.led && (len(unheard) == 0 || s.leader != 0 && !unheard[s.leader])
		})...)
	}

	var first *status
	none := false
	for _, s := range voters {
		m.led, none = m.led || s.led, none || s.noLeader
		switch {
		case s.leader == 0:
		case first == nil:
			first, m.state.Leader = s, s.leader
		case s.leader != first.leader:
			return errorAt(s.at, twoLeaders, s.leader, first.leader, first.at)
		}
	}
	for _, c := range m.endpoints {
		m.led = m.led || c.healthy
	}
	m.state.NoLeader = none && !m.led
	return nil
}

func (m *merger) liveness() error {
	for i := range m.state.Members {
		member := &m.state.Members[i]
		s, at := m.statuses[member.ID], m.seen[member.ID]
		answered := s != nil && !s.hearsay
		switch {
		case answered && s.noLeader && m.led:
			member.Liveness = membership.Down
			m.note("%v runs, but has no leader while others have one: it is cut off, and counts as down", *member)
		case answered && s.leader != 0 && m.state.Leader != 0 && s.leader != m.state.Leader:
			m.note("%v follows %v, and the voters follow %v: it may be cut off, so its liveness is unknown", *member, s.leader, m.state.Leader)
		case answered && s.troubled:
			m.note("%v: %v reports an error that is not known here, so its liveness is unknown", s.at, *member)
		case answered || at.healthy:
			member.Liveness = membership.Up
		case at.silent != nil:
			member.Liveness = membership.Down
		}
	}
	return nil
}
