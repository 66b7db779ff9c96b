package etcdlive

import (
	"errors"
	"fmt"
	"slices"

	"github.com/raftguard/raftguard/diagnose"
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
	proof      outcome
	running    bool // it gave no status, but another of its ports answers
	silent     bool // nothing answers on any of its ports
	apart      bool // it runs a cluster of its own
}

// A survey is a look, sorted by member.
type survey struct {
	*look
	source    *port // whose list counts
	owners    map[string][]uint64
	sightings []*sighting // in the list's order
	byID      map[uint64]*sighting

	pending    bool // a membership change is being applied
	incomplete bool // a list that may be newer has other members
	notes      []string
	findings   []diagnose.Finding
}

func (l *look) survey() (*survey, error) {
	source, err := l.home()
	if err != nil {
		return nil, err
	}
	s := &survey{look: l, source: source, owners: clientOwners(source.list), byID: map[uint64]*sighting{}}
	for _, m := range source.list.Members {
		s.byID[m.ID] = &sighting{member: m}
		s.sightings = append(s.sightings, s.byID[m.ID])
	}
	if l.loginErr != nil {
		s.note("the login, which needs quorum, did not succeed: %v", l.loginErr)
	}
	for _, p := range l.sortedPorts() {
		s.creditPort(p)
	}
	for _, m := range s.sightings {
		if m.status == nil && !m.apart {
			s.creditOtherPorts(m)
		}
	}
	s.doubtSilence()
	s.noteMissingProofs()
	return s, nil
}

const maxNotes = 10

func (s *survey) note(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if len(s.notes) < maxNotes && !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
}

func (s *survey) clusterID() uint64 { return s.source.list.Header.ClusterID }

func (s *survey) creditPort(p *port) {
	if p.statusErr != nil {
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
	case p.clusterID() != s.clusterID():
		s.note("%s answers for another cluster, %x, so the answer is set aside", p.url, p.clusterID())
		if len(owners) == 1 {
			s.setApart(s.byID[owners[0]])
		}
	case m == nil || !expectedHere:
		s.note("%s answers as %v, which is not the member expected there, so the answer is set aside", p.url, membership.ID(id))
		if m == nil && p.listErr == nil && !s.source.list.has(p.status.Leader) && s.source.isCurrent() {
			s.leftBehind(p)
		}
	case areSplit(p, s.source):
		s.setApart(m)
	case p.status.Leader != 0 && s.byID[p.status.Leader] == nil:
		s.note("%v follows %v, which is not a member, so its answer is set aside", m.member, membership.ID(p.status.Leader))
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
	if proof == passed && !s.barrierCounts(p.barrier) {
		proof = readOnly
	}
	// Of several ports, a failure counts before a pass: see the order of outcomes.
	m.proof = max(m.proof, proof)

	// A member that lags has an old list, which means nothing. One that is current
	// differs only if a change committed during the look.
	otherList := p.listErr == nil && !p.list.sameConfiguration(s.source.list)
	otherRole := p.status.IsLearner != m.IsLearner
	if p.isCurrent() && (otherList || otherRole) {
		s.pending = true
	}
}

// barrierCounts reports whether a barrier that passed went through this cluster.
func (s *survey) barrierCounts(b *barrier) bool {
	via := s.ports[b.via.url]
	return via.first.Header.ClusterID == s.clusterID() && !areSplit(via, s.source)
}

// creditOtherPorts looks for signs of a member that gave no status.
func (s *survey) creditOtherPorts(m *sighting) {
	clientsSilent := s.clientsSilent(m)
	peersSilent := true
	for _, url := range baseURLs(m.PeerURLs) {
		p := s.peers[url]
		switch {
		case p == nil:
		case isAny(p.err, errTLS, errHungUp):
			// A process that is dead or frozen does not get as far as a certificate.
			peersSilent = false
			s.note("%v gives no status, but something runs at its peer URL %s, which may need the peer certificate: %v", m.member, url, p.err)
		case isSilence(p.err) && len(m.ClientURLs) == 0:
			clientsSilent = true // it has never joined, so this is its only port
		case p.err != nil:
		case p.list.Header.ClusterID != s.clusterID():
			s.setApart(m)
			return
		default:
			s.creditPeer(m, p)
		}
	}
	if m.metrics != nil {
		m.running = true
	}
	m.silent = clientsSilent && peersSilent && !m.running
	if m.running && clientsSilent {
		s.note("%v runs, but its client port does not answer, as after a restart without quorum, or behind a firewall", m.member)
	}
}

func (s *survey) creditPeer(m *sighting, p *peer) {
	m.running = true
	// A read that did not wait for a barrier counts only if there was none to be
	// had. The client port may be silent because the member's disk hangs.
	tooEarly := p.proof == readOnly && s.barrier.outcome != notTried
	elsewhere := p.proof == passed && !s.barrierCounts(s.barrier)
	if !tooEarly && !elsewhere {
		m.proof = max(m.proof, p.proof)
	}
	// With no index to compare, either list may be the newer.
	if !s.source.isCurrent() && !p.list.sameConfiguration(s.source.list) {
		s.incomplete = true
		s.note("%v lists other members than %s does, and it is not known which list is newer", m.member, s.source.url)
	}
}

// clientsSilent reports whether a member has a client port of its own that was
// silent, and none that failed otherwise.
func (s *survey) clientsSilent(m *sighting) bool {
	urls := baseURLs(m.ClientURLs)
	if len(urls) == 0 && len(m.ClientURLs) > 0 {
		s.note("%v has no HTTP client URL, so it was not asked for its status", m.member)
	}
	silent := false
	for _, url := range urls {
		p := s.ports[url]
		switch {
		case p == nil || p.statusErr == nil || len(s.owners[url]) > 1:
		case isSilence(p.statusErr):
			silent = true
		default:
			s.note("%s: %v; that says nothing about its liveness", url, p.statusErr)
			return false
		}
	}
	return silent
}

// doubtSilence takes back "silent" where the members that do run could not be
// asked whether there is a leader. A healthy cluster that is seen through one
// tunnel, to a peer port, must not be called lost.
func (s *survey) doubtSilence() {
	if slices.ContainsFunc(s.sightings, func(m *sighting) bool { return m.status != nil || s.showsNoLeader(m) }) {
		return
	}
	for _, m := range s.sightings {
		m.silent = false
		m.running = false
	}
	if s.source.isPeer && s.peers[s.source.url] == nil {
		s.note("%s is not a peer URL in the member list, so it is not known which member answers there; give one that is", s.source.url)
	}
}

// showsNoLeader reports whether a member that gave no status shows that it has
// no quorum. A client port that accepts and then hangs is how a restarted voter waits for one.
func (s *survey) showsNoLeader(m *sighting) bool {
	switch {
	case !m.running:
		return false
	case m.metrics != nil:
		return !m.metrics.hasLeader
	case m.proof != notTried:
		return m.proof == failed
	}
	return slices.ContainsFunc(baseURLs(m.ClientURLs), func(url string) bool {
		return s.ports[url] != nil && errors.Is(s.ports[url].statusErr, errHung)
	})
}

// noteMissingProofs says why members are unconfirmed, where the user can mend it.
func (s *survey) noteMissingProofs() {
	if b := s.source.barrier; b != nil && b.outcome == notTried && b.err != nil {
		s.note("no barrier could be set, so the members are unconfirmed: %v", b.err)
		return
	}
	for _, m := range s.sightings {
		if m.IsLearner && m.status != nil && m.status.Leader != 0 && m.proof == notTried {
			s.note("the learner %v serves no read that would confirm it; if it has a separate HTTP port, give that as an endpoint too", m.member)
		}
	}
}

func (s *survey) setApart(m *sighting) {
	if m.apart {
		return
	}
	m.apart = true
	s.findings = append(s.findings, diagnose.Finding{
		Code:    diagnose.TwoClusters,
		Members: []membership.ID{membership.ID(m.ID)},
		Message: fmt.Sprintf("%v is listed here, but what runs at its address belongs to another cluster, so the two hold different data", m.member),
		Remedy: "decide which cluster has the data that you need, and keep clients away from the other; " +
			"if it is this one, stop that member, back up its data directory, remove it here, and add it again with an empty one",
	})
}

// leftBehind reports a member that waits for a cluster which has gone on without it.
func (s *survey) leftBehind(p *port) {
	if !p.list.has(s.source.status.Header.MemberID) {
		return
	}
	s.findings = append(s.findings, diagnose.Finding{
		Code: diagnose.TwoClusters,
		Message: fmt.Sprintf("%v at %s still lists the old members, but this cluster runs without it: it was removed, or a new cluster was forced",
			membership.ID(p.status.Header.MemberID), p.url),
		Remedy: "stop it, and back up its data directory; once this cluster is seen to have your data, add it again with an empty one",
	})
}
