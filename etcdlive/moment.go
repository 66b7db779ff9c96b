package etcdlive

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/catchup"
	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/internal/etcd/cause"
	"github.com/raftguard/raftguard/internal/etcd/moment"
	"github.com/raftguard/raftguard/internal/etcd/release"
	"github.com/raftguard/raftguard/membership"
)

// conclude hands what the look found to the table that also grades a paste.
func (l *look) conclude() (etcdview.Result, error) {
	s, err := l.survey()
	if err != nil {
		return etcdview.Result{}, err
	}
	// A healthy cluster that is seen through one tunnel, to a peer port, must not be
	// called lost. So silence counts only if somebody says whether there is a leader.
	anyWord := slices.ContainsFunc(s.sightings, func(m *sighting) bool { return m.status != nil || m.leaderless })
	if !anyWord && s.source.isPeer && s.peers[s.source.url] == nil {
		s.Note("%s is not a peer URL in the member list, so it is not known which member answers there; give one that is", s.source.url)
	}
	for _, m := range s.sightings {
		if !anyWord && m.answer != moment.Alive {
			m.answer = moment.Unheard
		}
		s.Records = append(s.Records, s.recordOf(m))
	}
	slices.SortFunc(s.Records, func(a, b moment.Record) int { return cmp.Compare(a.ID, b.ID) })

	c, err := s.Judge(catchup.Bounds{}, advice.Tools{})
	if err != nil {
		return etcdview.Result{}, fmt.Errorf("the member list of %s cannot be used: %w", s.source.url, err)
	}
	return etcdview.Result{
		Cluster: c, ClusterID: s.ClusterID, Versions: s.Versions(), ClientURLs: s.ClientURLs(), Notes: s.Notes, Findings: s.Findings,
	}, nil
}

func (s *survey) recordOf(m *sighting) moment.Record {
	r := moment.Record{
		// The role is the list's, since a member that lags has an old one.
		Member: moment.Member{
			ID: membership.ID(m.ID), Name: m.Name, Started: m.Name != "", Role: moment.RoleOf(m.IsLearner),
			PeerURLs: m.PeerURLs, ClientURLs: m.ClientURLs,
		}.Cleaned(),
		Answer: m.answer, Opinion: moment.Opinion{NoLeader: m.leaderless}, Proof: m.proof, Took: m.took,
	}
	if m.status == nil {
		if m.metrics != nil && m.metrics.applied != 0 {
			r.Index = membership.IndexAt(m.metrics.applied)
		}
		return r
	}

	complaints, err := cause.InStatus(m.status.Errors...)
	s.Alarms = append(s.Alarms, complaints.Alarms...)
	r.Answer = moment.Answered
	if err != nil || complaints.Unknown {
		r.Answer = moment.Garbled
	}
	r.Opinion = moment.Naming(membership.ID(m.status.Leader))
	r.Term = m.status.RaftTerm
	r.Index = membership.IndexAt(m.status.RaftIndex)
	if version, known := release.Parse(m.status.Version); known {
		r.Version = version.String()
	}
	r.ClientURLs = withFirst(r.ClientURLs, m.answeredAt)
	return r
}

// withFirst puts first the URL that is known to work from here, which may be a tunnel's.
func withFirst(urls []string, first string) []string {
	others := slices.DeleteFunc(urls, func(url string) bool {
		base, _ := baseURL(url)
		return base == first
	})
	return append([]string{first}, others...)
}
