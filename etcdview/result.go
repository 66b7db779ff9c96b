package etcdview

import (
	"cmp"
	"fmt"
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
	seen   map[membership.ID]sighting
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
	for _, step := range []func() error{m.checkFresh, m.members, m.sightings, m.leader, m.liveness} {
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
