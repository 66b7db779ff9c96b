package hashiraft

import (
	"context"
	"errors"
	"math"
	"regexp"
	"strconv"

	"github.com/hashicorp/raft"

	"github.com/raftguard/raftguard/membership"
)

// A look is the configuration as a leader has it, in one term.
type look struct {
	guard   *Guard
	term    uint64
	leader  raft.Server
	servers []raft.Server
	// configIndex makes raft reject a change if another came first. If it is 0, only
	// the Guard's taking turns prevents that.
	configIndex uint64
	// pending says that raft takes no change now, as when an earlier one has not committed.
	pending bool
}

func (g *Guard) validate() error {
	switch {
	case g.raft == nil || g.transport == nil:
		return invalid("the Guard needs a raft and its transport")
	case g.options.Wait < 0:
		return invalid("Options.Wait is negative")
	}
	return nil
}

// look reads the configuration's index before the configuration. If a change comes
// in between, the index is the stale one, and raft rejects it.
func (g *Guard) look(ctx context.Context) (*look, error) {
	if err := g.validate(); err != nil {
		return nil, err
	}
	l := &look{guard: g, term: g.raft.CurrentTerm()}
	if err := l.stillLeads(); errors.Is(err, raft.ErrLeadershipLost) {
		return nil, raft.ErrNotLeader
	}
	if err := l.readConfigIndex(ctx); err != nil {
		return nil, err
	}
	l.servers = g.raft.GetConfiguration().Configuration().Servers
	l.leader.Address, l.leader.ID = g.raft.LeaderWithID()
	return l, l.stillLeads()
}

func (l *look) stillLeads() error {
	switch state := l.guard.raft.State(); {
	case state == raft.Shutdown:
		return raft.ErrRaftShutdown
	case state != raft.Leader, l.guard.raft.CurrentTerm() != l.term:
		return raft.ErrLeadershipLost
	}
	return nil
}

// latestIndex finds the index in raft's answer to a wrong one. The text is no API,
// so a test pins it.
var latestIndex = regexp.MustCompile(`\(latest is (\d+)\)`)

// readConfigIndex asks for a change that raft must reject, since the index that
// GetConfiguration gives is always 0. Nothing is appended.
func (l *look) readConfigIndex(ctx context.Context) error {
	r := l.guard.raft
	rejection, err := within(ctx, r, func() error { return r.RemoveServer("", math.MaxUint64, l.guard.options.Wait).Error() })
	switch {
	case err != nil:
		return err
	case errors.Is(rejection, raft.ErrEnqueueTimeout), errors.Is(rejection, raft.ErrLeadershipTransferInProgress):
		l.pending = true
	case rejection != nil:
		if match := latestIndex.FindStringSubmatch(rejection.Error()); match != nil {
			l.configIndex, _ = strconv.ParseUint(match[1], 10, 64) // raft printed a uint64
		}
	}
	return nil
}

// server returns a member. A stranger has no vote.
func (l *look) server(id raft.ServerID) (server raft.Server, known bool) {
	for _, s := range l.servers {
		if s.ID == id {
			return s, true
		}
	}
	return raft.Server{ID: id, Suffrage: raft.Nonvoter}, false
}

// unproved returns the cluster as it stands before anyone has passed the proof.
func (l *look) unproved() membership.State {
	s := membership.State{
		Leader:        idOf(l.leader.ID),
		Links:         membership.LinksUnproved,
		OnAppend:      true,
		ChangePending: l.pending,
	}
	for _, server := range l.servers {
		m := membership.Member{
			ID:       idOf(server.ID),
			Name:     string(server.ID),
			PeerURLs: []string{string(server.Address)},
			Role:     membership.Learner,
			Stuck:    true,
		}
		if server.Suffrage == raft.Voter {
			m.Role = membership.Voter
		}
		s.Members = append(s.Members, m)
	}
	if s.Member(s.Leader) == nil { // it has appended its own removal
		s.Leader = 0
	}
	return s
}
