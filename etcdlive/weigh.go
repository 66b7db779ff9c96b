package etcdlive

import (
	"fmt"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/membership"
)

// conclude turns the look into a cluster.
func (l *look) conclude() (etcdview.Result, error) {
	s, err := l.survey()
	if err != nil {
		return etcdview.Result{}, err
	}
	var view etcdview.View
	etcdview.AddMembers(&view, s.source.list.Header, s.source.list.Members)
	led := false
	silent := 0
	for _, m := range s.sightings {
		if m.silent {
			silent++
		}
		if m.status != nil {
			status := *m.status
			status.IsLearner = m.IsLearner
			if status.leads() && s.source.status.Leader != 0 {
				status.Leader = s.source.status.Leader
			}
			led = led || status.Leader != 0
			etcdview.AddStatus(&view, "", status, nil)
		}
	}
	result, err := view.Result()
	if err != nil {
		return result, fmt.Errorf("the members' answers do not agree, as they may not while a change is under way; try again: %w", err)
	}
	result.Notes = append(result.Notes, s.notes...)
	result.Cluster, err = result.Cluster.Edit(func(state *membership.State) {
		state.ChangePending = s.pending
		state.Incomplete = s.incomplete
		state.Cuts = s.cuts()
		for _, m := range s.sightings {
			member := state.Member(membership.ID(m.ID))
			switch {
			case m.proof == passed:
				member.Liveness = membership.Up
			case m.status != nil && m.status.Leader != 0 && m.proof == failed:
				member.Liveness = membership.LivenessUnknown
			case m.status != nil && m.status.Leader != 0:
				member.Unconfirmed = true
			case m.silent && !(led && 2*silent >= len(s.sightings)):
				member.Liveness = membership.Down
			case m.running && !led:
				member.Liveness = membership.Up
			}
		}
	})
	return result, err
}

// The getters that etcdview reads.

func (h header) GetClusterId() uint64    { return h.ClusterID }
func (h header) GetMemberId() uint64     { return h.MemberID }
func (m member) GetID() uint64           { return m.ID }
func (m member) GetName() string         { return m.Name }
func (m member) GetPeerURLs() []string   { return m.PeerURLs }
func (m member) GetClientURLs() []string { return m.ClientURLs }
func (m member) GetIsLearner() bool      { return m.IsLearner }
func (s status) GetHeader() header       { return s.Header }
func (s status) GetVersion() string      { return s.Version }
func (s status) GetLeader() uint64       { return s.Leader }
func (s status) GetRaftIndex() uint64    { return s.RaftIndex }
func (s status) GetIsLearner() bool      { return s.IsLearner }
func (s status) GetErrors() []string     { return s.Errors }
