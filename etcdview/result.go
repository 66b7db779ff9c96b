package etcdview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// Result weighs the evidence so far. Its errors are [*InputError], unless the
// Criteria are invalid.
func (v *View) Result() (Result, error) {
	m := merger{View: v, result: Result{Versions: map[membership.ID]string{}}}
	c, err := m.merge()
	if err == nil {
		m.result.Cluster, err = v.Criteria.Derive(c)
	}
	if err != nil {
		return Result{}, err
	}
	return m.result, nil
}

type merger struct {
	*View
	state  membership.State
	led    bool // some member has a leader
	result Result
}

func (m *merger) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); len(m.result.Notes) < 10 {
		m.result.Notes = append(m.result.Notes, note)
	}
}

func (m *merger) merge() (membership.Cluster, error) {
	switch {
	case m.err != nil:
		return membership.Cluster{}, m.err
	case m.snapshot != nil && m.evidenceAt != nil:
		return membership.Cluster{}, errorAt(*m.evidenceAt, "this is etcd's output, and %v is a snapshot; give one or the other", m.snapshotAt)
	case m.snapshot != nil:
		return *m.snapshot, nil
	case m.list == nil:
		return membership.Cluster{}, errorAt(place{}, "there is no member list in the input; %s "+
			"(without quorum, add --consistency=s on 3.6 or later, or fetch /members from a peer URL)", runList)
	}
	for _, step := range []func() error{m.checkFresh, m.members, m.leader, m.liveness} {
		if err := step(); err != nil {
			return membership.Cluster{}, err
		}
	}
	m.raiseAlarms()
	c, err := membership.Build(m.state)
	if err != nil {
		return c, errorAt(m.list.at, "%v; %s", err, runList)
	}
	return c, nil
}

// checkFresh looks for signs that the list is not of the same cluster and
// moment as the rest.
func (m *merger) checkFresh() error {
	for _, id := range sortedKeys(m.events) {
		if e := m.events[id]; e.stale(m.list.rows[id]) {
			return errorAt(e.at, "%v was %s, which the member list at %v does not show; %s", id, e.verb, m.list.at, runList)
		}
	}
	for _, id := range sortedKeys(m.statuses) {
		switch s, r := m.statuses[id], m.list.rows[id]; {
		case r == nil:
			return errorAt(s.at, "%v answered, but is not in the member list at %v; %s", id, m.list.at, runBoth)
		case s.leader != 0 && m.list.rows[s.leader] == nil:
			return errorAt(s.at, "the leader %v is not in the member list at %v; %s", s.leader, m.list.at, runBoth)
		case s.role != 0 && r.role != 0 && s.role != r.role:
			return errorAt(s.at, "%v is a %v here, and a %v in the member list at %v; %s", id, s.role, r.role, m.list.at, runBoth)
		}
	}
	return nil
}

func (m *merger) members() error {
	hasLearners := false // whether some server is new enough to have them
	for id, s := range m.statuses {
		if s.version != "" {
			m.result.Versions[id] = s.version
			hasLearners = hasLearners || !beforeLearners(s.version)
		}
	}
	for _, id := range sortedKeys(m.list.rows) {
		r := m.list.rows[id]
		member := membership.Member{ID: id, Name: r.name, PeerURLs: r.peers, Started: r.started, Role: r.role}
		if s := m.statuses[id]; s != nil {
			member.Role, member.Index = cmp.Or(r.role, s.role), s.index
			if s.leader == id {
				member.Role = cmp.Or(member.Role, membership.Voter)
			}
		}
		switch {
		case member.Role != 0:
		case m.list.hex:
			return errorAt(m.list.at, "this is --hex JSON, which drops the learner flag on etcd 3.5 and 3.6, "+
				"so %v may be a learner; leave out --hex, or %s", id, runList)
		case hasLearners:
			return errorAt(m.list.at, "this member list has no learner column, and the servers are 3.4 or later, "+
				"so %v may be a learner; with etcdctl 3.4 or later, %s", id, runList)
		default:
			member.Role = membership.Voter
			if len(m.result.Notes) == 0 {
				m.note("the member list has no learner column, so all are taken as voters, which is right up to etcd 3.3")
			}
		}
		m.state.Members = append(m.state.Members, member)
	}
	return nil
}

func beforeLearners(version string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(strings.TrimPrefix(version, "v"), "%d.%d", &major, &minor) // versionPattern has matched
	return major < 3 || major == 3 && minor < 4
}

func (m *merger) leader() error {
	var first *status
	none := false
	for _, id := range sortedKeys(m.statuses) {
		s := m.statuses[id]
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

// A sighting is all that was seen at one member's endpoints.
type sighting struct {
	healthy bool
	silent  *place
}

func (m *merger) liveness() error {
	seen, err := m.sightings()
	if err != nil {
		return err
	}
	for i := range m.state.Members {
		member := &m.state.Members[i]
		s, at := m.statuses[member.ID], seen[member.ID]
		answered := s != nil && !s.hearsay
		switch {
		case answered && s.noLeader && m.led:
			member.Liveness = membership.Down
			m.note("%v runs, but has no leader while others have one: it is cut off, and counts as down", *member)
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

// sightings credits each endpoint to the one member that it belongs to.
func (m *merger) sightings() (map[membership.ID]sighting, error) {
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

	seen := map[membership.ID]sighting{}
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
			return nil, errorAt(*c.silent, "%v did not answer here, and did at %v; keep only the latest", ids[0], *c.answered)
		default:
			s := seen[ids[0]]
			seen[ids[0]] = sighting{healthy: s.healthy || c.healthy, silent: cmp.Or(s.silent, c.silent)}
		}
	}
	return seen, nil
}

// raiseAlarms drops an alarm of no known member if a named one explains it.
func (m *merger) raiseAlarms() {
	named := map[membership.AlarmType]bool{}
	for a := range m.alarms {
		named[a.Type] = named[a.Type] || a.Member != 0
	}
	for a := range m.alarms {
		if a.Member != 0 || !named[a.Type] {
			m.state.Alarms = append(m.state.Alarms, a)
		}
	}
}
