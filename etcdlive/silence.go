package etcdlive

import (
	"errors"
	"slices"

	"github.com/raftguard/raftguard/internal/etcd/moment"
	"github.com/raftguard/raftguard/internal/peerurl"
)

// This file is about the members that gave no status.

// creditOtherPorts looks for signs of one at its other ports, and at the leader.
func (s *survey) creditOtherPorts(m *sighting) {
	m.answer = s.clientSilence(m)
	runs := m.metrics != nil
	for _, url := range baseURLs(m.PeerURLs) {
		p := s.peers[url]
		switch {
		case p == nil:
		case isAny(p.err, errTLS, errHungUp):
			// A process that is dead or frozen does not get as far as a certificate.
			m.answer = moment.Unheard
			s.Note("%v gives no status, but something runs at its peer URL %s, which may need the peer certificate: %v", m.member, url, p.err)
		case isSilence(p.err) && m.hasOnlyItsPeerPort():
			m.answer = silenceOf(p.err)
		case p.err != nil:
		case p.list.Header.ClusterID != s.ClusterID:
			m.answer = moment.Unheard
			s.setApart(m)
			return
		default:
			runs = true
			s.creditPeer(m, p)
		}
	}
	if runs || s.heard[m.ID] {
		m.answer = moment.Alive
		m.leaderless = runs && s.showsNoLeader(m)
	}
}

// hasOnlyItsPeerPort reports whether a member advertises no other way to its host.
// A refusal at 127.0.0.1 comes from our own host, and not from the member's.
func (m *sighting) hasOnlyItsPeerPort() bool {
	return len(m.ClientURLs) == 0 || peerurl.Loopback(m.ClientURLs) && peerurl.Remote(m.PeerURLs)
}

func (s *survey) creditPeer(m *sighting, p *peer) {
	s.QuorumShown = s.QuorumShown || p.read == moment.Passed
	// With no index to compare, either list may be the newer.
	if !s.source.isCurrent() && !p.list.sameConfiguration(s.source.list) {
		s.Gap("%v lists other members than %s does, and it is not known which list is newer", m.member, s.source.url)
	}
}

// clientSilence returns how a member's own client ports were silent, if none
// failed in another way.
func (s *survey) clientSilence(m *sighting) moment.Answer {
	urls := baseURLs(m.ClientURLs)
	if len(urls) == 0 && len(m.ClientURLs) > 0 {
		s.Note("%v has no HTTP client URL, so it was not asked for its status; unix sockets are not supported", m.member)
	}
	answer := moment.Unheard
	for _, url := range urls {
		p := s.ports[url]
		switch {
		case p == nil || p.statusErr == nil || len(s.owners[url]) > 1:
		case !isSilence(p.statusErr):
			s.Note("%s: %v; that says nothing about its liveness", url, p.statusErr)
			return moment.Unheard
		case answer != moment.TimedOut: // it may listen at the URL that we cannot reach
			answer = silenceOf(p.statusErr)
		}
	}
	return answer
}

func silenceOf(err error) moment.Answer {
	if errors.Is(err, errRefused) {
		return moment.Refused
	}
	return moment.TimedOut
}

// showsNoLeader reports whether a member that runs shows that it has no quorum. A
// client port that accepts and then hangs is how a restarted voter waits for one.
func (s *survey) showsNoLeader(m *sighting) bool {
	if m.metrics != nil {
		return !m.metrics.hasLeader
	}
	for _, url := range baseURLs(m.PeerURLs) {
		if p := s.peers[url]; p != nil && p.read != moment.NotTried {
			return p.read == moment.Failed
		}
	}
	return slices.ContainsFunc(baseURLs(m.ClientURLs), func(url string) bool {
		return s.ports[url] != nil && errors.Is(s.ports[url].statusErr, errHung)
	})
}

// creditLeader is for a leader whose ports we do not reach. A follower's read goes
// through its leader, and so does the barrier. So if one that passed named the
// same leader before and after, that leader has passed too.
func (s *survey) creditLeader() {
	for _, p := range s.sortedPorts() {
		follower := s.byID[p.status.Header.MemberID]
		leader := s.byID[p.status.Leader]
		sameLeader := p.first.Leader == p.status.Leader && p.first.RaftTerm == p.status.RaftTerm
		switch {
		case !p.isCurrent() || follower == nil || follower.status != &p.status || follower.IsLearner:
		case leader == nil || leader.status != nil || leader.apart || leader.proof == moment.Failed:
		case sameLeader && follower.proof != moment.Failed:
			leader.proof = max(leader.proof, follower.proof)
			s.Note("%v gives no status here, but it leads, and %v has read through it", leader.member, follower.member)
			return
		}
	}
}
