package etcdlive

import (
	"slices"
	"strings"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/etcd/evidence"
	"github.com/raftguard/raftguard/internal/etcd/read"
	"github.com/raftguard/raftguard/membership"
)

// conclude hands what the look found to the rules that also weigh a paste.
func (l *look) conclude() (etcdview.Result, error) {
	s, err := l.survey()
	if err != nil {
		return etcdview.Result{}, err
	}
	weighed, err := s.facts().Weigh(evidence.Options{})
	if err != nil {
		return etcdview.Result{}, invalid("the members' answers do not agree, as they may not while a change is under way; try again: %v", err)
	}
	result := etcdview.Result(weighed)
	result.Notes = append(result.Notes, s.notes...)
	result.Findings = append(result.Findings, s.findings...)
	for _, m := range s.sightings {
		if m.answeredAt != "" {
			id := membership.ID(m.ID)
			result.ClientURLs[id] = withFirst(result.ClientURLs[id], m.answeredAt)
		}
	}
	if s.incomplete {
		result.Cluster, err = result.Cluster.Edit(func(state *membership.State) { state.Incomplete = true })
	}
	return result, err
}

// withFirst puts first the URL that is known to work from here, which may be a tunnel's.
func withFirst(urls []string, first string) []string {
	others := slices.DeleteFunc(urls, func(url string) bool {
		base, _ := baseURL(url)
		return base == first
	})
	return append([]string{first}, others...)
}

var outcomes = map[outcome]evidence.Outcome{
	readOnly: evidence.PassedWeakly,
	passed:   evidence.Passed,
	failed:   evidence.Failed,
}

func (s *survey) facts() *evidence.Set {
	facts := new(evidence.Set)
	list := evidence.List{Cluster: s.clusterID(), From: membership.ID(s.source.list.Header.MemberID)}
	for _, m := range s.sightings {
		list.Members = append(list.Members, evidence.Member{
			ID:         membership.ID(m.ID),
			Name:       m.Name,
			Started:    m.Name != "",
			PeerURLs:   m.PeerURLs,
			ClientURLs: m.ClientURLs,
			Role:       evidence.RoleOf(m.IsLearner),
		})
	}
	facts.AddList(list)
	for _, m := range s.sightings {
		m.addAnswer(facts)
	}
	// The proofs come last, so that one that passed outweighs a status that was
	// taken in the instant between two leaders.
	for _, m := range s.sightings {
		if m.proof != notTried && (m.status != nil || m.proof != failed) {
			facts.AddProof(evidence.Proof{ID: membership.ID(m.ID), Outcome: outcomes[m.proof]})
		}
	}
	for _, cut := range s.cuts() {
		facts.AddCut(cut[0], cut[1])
	}
	if s.pending {
		facts.AddPendingChange()
	}
	return facts
}

func (m *sighting) addAnswer(facts *evidence.Set) {
	id := membership.ID(m.ID)
	switch {
	case m.status != nil:
		// Its role is left to the list, since a member that lags has an old one.
		read.AddStatus(facts, evidence.Status{
			ID:       id,
			Version:  m.status.Version,
			Term:     m.status.RaftTerm,
			Index:    membership.IndexAt(m.status.RaftIndex),
			Leader:   membership.ID(m.status.Leader),
			NoLeader: m.status.Leader == 0,
		}, strings.Join(m.status.Errors, ", "))
	case m.running:
		running := evidence.Running{ID: id}
		if m.metrics != nil && m.metrics.applied != 0 {
			running.Index = membership.IndexAt(m.metrics.applied)
		}
		facts.AddRunning(running)
	case m.silent:
		facts.AddFailure(evidence.Failure{ID: id, Cause: evidence.Silent})
	}
}
