package etcdlive

import (
	"slices"
	"time"

	"github.com/raftguard/raftguard/internal/etcd/moment"
	"github.com/raftguard/raftguard/membership"
)

// This file credits each answer to the member that it is about, and says which
// answers it sets aside. It does not decide who is up.

// A sighting is all that a look found of one member.
type sighting struct {
	member
	status     *status  // nil if it gave none
	answeredAt string   // where it gave one; a URL that it advertises, if any did
	metrics    *metrics // nil if they were not read
	proof      moment.Proof
	took       time.Duration
	answer     moment.Answer
	leaderless bool // it gave no status, and its other ports show that it has no leader
	apart      bool // it runs a cluster of its own
}

// A survey is a look, sorted by member, and the moment that it makes.
type survey struct {
	*look
	moment.Moment
	source    *port // whose list counts
	owners    map[string][]uint64
	sightings []*sighting // in the list's order
	byID      map[uint64]*sighting
}

func (l *look) survey() (*survey, error) {
	source, err := l.home()
	if err != nil {
		return nil, err
	}
	s := &survey{look: l, source: source, owners: clientOwners(source.list), byID: map[uint64]*sighting{}}
	s.ClusterID = source.list.Header.ClusterID
	for _, m := range source.list.Members {
		s.byID[m.ID] = &sighting{member: m}
		s.sightings = append(s.sightings, s.byID[m.ID])
	}
	if l.loginErr != nil {
		s.Note("the login, which needs quorum, did not succeed: %v", l.loginErr)
	}
	for _, p := range l.sortedPorts() {
		s.creditPort(p)
	}
	for _, id := range l.twins {
		s.Stale = "one ID answers for several members"
		s.FindTwoClusters([]membership.ID{membership.ID(id)}, "%v answers at two endpoints with different logs", membership.ID(id))
	}
	for _, m := range s.sightings {
		if m.status == nil && !m.apart {
			s.creditOtherPorts(m)
		}
	}
	s.creditLeader()
	s.creditLinks()
	s.noteMissingProofs()
	return s, nil
}

func (s *survey) creditPort(p *port) {
	if p.statusErr != nil {
		// It greeted us, and then broke off: whatever it passed in between is over.
		if m := s.byID[p.first.Header.MemberID]; m != nil && p.first.Header.ClusterID == s.ClusterID && outcomeOf(p.statusErr) == moment.Failed {
			m.proof = moment.Failed
		}
		// Metrics name their member, so a metrics port needs no place in the list.
		if p.metrics != nil && s.byID[p.metrics.id] != nil {
			s.byID[p.metrics.id].metrics = p.metrics
		}
		return
	}
	id := p.status.Header.MemberID
	m := s.byID[id]
	owners := s.owners[p.url]
	expectedHere := owners == nil || slices.Contains(owners, id) || s.session.config.isGiven(p.url)
	switch {
	case p.clusterID() != s.ClusterID:
		s.Note("%s answers for another cluster, %x, so the answer is set aside", p.url, p.clusterID())
		if len(owners) == 1 {
			s.setApart(s.byID[owners[0]])
		}
	case m == nil || !expectedHere:
		s.Note("%s answers as %v, which is not the member expected there, so the answer is set aside", p.url, membership.ID(id))
		if m == nil && p.listErr == nil && !s.source.list.has(p.status.Leader) && s.source.isCurrent() {
			s.leftBehind(p)
		}
	case areSplit(p, s.source):
		s.setApart(m)
	case p.status.Leader != 0 && s.byID[p.status.Leader] == nil:
		s.Note("%v follows %v, which is not a member, so its answer is set aside", m.member, membership.ID(p.status.Leader))
	default:
		s.creditStatus(m, p)
	}
}

func (s *survey) creditStatus(m *sighting, p *port) {
	if m.status == nil || p.status.RaftIndex > m.status.RaftIndex {
		m.status = &p.status
	}
	if m.answeredAt == "" || s.owners[m.answeredAt] == nil && s.owners[p.url] != nil {
		m.answeredAt = p.url
	}
	if p.metrics != nil && p.metrics.id == m.ID {
		m.metrics = p.metrics
	}
	proof := p.proof
	if p.appliedBarrier && s.heard[m.ID] {
		proof = max(proof, moment.Passed)
	}
	if proof == moment.Passed && !s.barrierCounts(p.barrier) {
		proof = moment.ReadOnly
	}
	m.proof = max(m.proof, proof) // of several ports, a failure counts before a pass
	m.took = max(m.took, p.took)

	// A member that lags has an old list, which means nothing. One that is current
	// differs only if a change committed during the look.
	otherList := p.listErr == nil && !p.list.sameConfiguration(s.source.list)
	otherRole := p.status.IsLearner != m.IsLearner
	if p.isCurrent() && (otherList || otherRole) {
		s.ChangePending = true
	}
}

// barrierCounts reports whether a barrier that passed went through this cluster.
func (s *survey) barrierCounts(b *barrier) bool {
	via := s.ports[b.via.url]
	return via.first.Header.ClusterID == s.ClusterID && !areSplit(via, s.source)
}

// noteMissingProofs says why members are unconfirmed, where the user can mend it.
func (s *survey) noteMissingProofs() {
	if b := s.source.barrier; b != nil && b.outcome == moment.NotTried && b.err != nil {
		s.Note("no barrier could be set, so the members are unconfirmed: %v", b.err)
		return
	}
	for _, m := range s.sightings {
		if m.IsLearner && m.status != nil && m.status.Leader != 0 && m.proof == moment.NotTried {
			s.Note("the learner %v serves no read that would confirm it; if it or the leader has a separate HTTP port, give that as an endpoint too", m.member)
		}
	}
}

func (s *survey) setApart(m *sighting) {
	if !m.apart {
		m.apart = true
		s.FindTwoClusters([]membership.ID{membership.ID(m.ID)}, "%v is listed here, but what runs at its address belongs to another", m.member)
	}
}

// leftBehind reports a member that waits for a cluster which has gone on without it.
func (s *survey) leftBehind(p *port) {
	if p.list.has(s.source.status.Header.MemberID) {
		s.FindTwoClusters(nil, "%v at %s still lists the old members, but this cluster runs without it: it was removed, or a new cluster was forced",
			membership.ID(p.status.Header.MemberID), p.url)
	}
}
