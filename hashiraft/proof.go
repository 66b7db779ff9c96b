package hashiraft

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/raftguard/raftguard/membership"
)

// raft does not tell how far its followers have come, and heartbeats go on with a
// full disk. So the leader appends a barrier, and asks each server two questions,
// both as an AppendEntries with no entries.
//
// Say that the term is 3, and the barrier is entry 41. The first question has term
// 0, changes nothing, and returns the server's ID and last index, such as 42. The
// second has term 3, and names entry 42 of term 3 as the previous one. If the server
// agrees, its log matches the leader's that far. So it stored the barrier a moment
// ago, and has the latest configuration, without which it would not vote for a newcomer.

// A report is what one server's answer showed.
type report struct {
	id        raft.ServerID
	lastIndex uint64
	proved    bool
}

// prove returns the cluster once every server is proved, or the wait is over, or
// enough returns true.
func (l *look) prove(ctx context.Context, enough func(membership.Cluster) bool) (membership.Cluster, error) {
	g := l.guard
	proving, cancel := context.WithTimeout(ctx, g.options.Wait)
	defer cancel()

	// Whichever entry gets this index is newer than the question, since the leader
	// sends none before it has stored it. The barrier need not commit: it cannot,
	// in a cluster that is to be rescued.
	barrier := g.raft.LastIndex() + 1
	// To ask before it has committed is mostly in vain, so give it a moment.
	moment, committed := context.WithTimeout(proving, 5*time.Millisecond)
	defer committed()
	go func() {
		_ = g.raft.Barrier(g.options.Wait).Error() // the answers show what became of it
		committed()
	}()
	<-moment.Done()
	reports := make(chan report)
	for _, server := range l.servers {
		go l.follow(proving, server, barrier, reports)
	}

	s := l.unproved()
	for missing := len(s.Members); ; {
		c, err := membership.Build(s)
		done := err != nil || missing == 0 || proving.Err() != nil || enough(c)
		if err := errors.Join(err, l.stillLeads()); err != nil {
			return membership.Cluster{}, err
		}
		if ctx.Err() != nil {
			return membership.Cluster{}, ctx.Err()
		}
		if done {
			return c, nil
		}
		select {
		case <-proving.Done():
		case r := <-reports:
			m := s.Member(idOf(r.id))
			m.Index = membership.IndexAt(r.lastIndex)
			if r.proved {
				m.Stuck = false
				m.Liveness = membership.Up
				m.Sync = membership.CaughtUp
				missing--
			}
		}
	}
}

// follow reports on one server until it is proved.
func (l *look) follow(ctx context.Context, server raft.Server, barrier uint64, reports chan<- report) {
	var last report
	poll(ctx, func() bool {
		r, answered := l.examine(server, barrier)
		if answered && r != last {
			last = r
			select {
			case reports <- r:
			case <-ctx.Done():
			}
		}
		return r.proved
	})
}

// examine asks a server whether it holds the barrier.
func (l *look) examine(server raft.Server, barrier uint64) (r report, answered bool) {
	g := l.guard
	if server.ID == l.leader.ID {
		index := g.raft.LastIndex()
		return report{id: server.ID, lastIndex: index, proved: index >= barrier}, true
	}
	first, err := g.ask(server.ID, server.Address, &raft.AppendEntriesRequest{})
	if err != nil {
		return report{}, false
	}
	r = report{id: server.ID, lastIndex: first.LastLog}
	// The second question speaks as the leader, and holds off the server's election.
	if first.LastLog < barrier || first.Term != l.term || l.stillLeads() != nil {
		return r, true
	}
	self := g.transport.EncodePeer(l.leader.ID, l.leader.Address)
	second, err := g.ask(server.ID, server.Address, &raft.AppendEntriesRequest{
		RPCHeader:    raft.RPCHeader{ID: []byte(l.leader.ID), Addr: self},
		Leader:       self, // older servers read only this field
		Term:         l.term,
		PrevLogEntry: first.LastLog,
		PrevLogTerm:  l.term,
	})
	r.proved = err == nil && second.Success
	return r, true
}

var errNoAnswer = errors.New("the server does not answer")

// ask sends one question. raft never checks who answers, so one process could count twice.
func (g *Guard) ask(id raft.ServerID, address raft.ServerAddress, question *raft.AppendEntriesRequest) (*raft.AppendEntriesResponse, error) {
	question.ProtocolVersion = raft.ProtocolVersionMax
	var answer raft.AppendEntriesResponse
	if err := g.transport.AppendEntries(id, address, question, &answer); err != nil {
		return nil, fmt.Errorf("hashiraft: %q at %q: %w: %w", id, address, errNoAnswer, err)
	}
	// Some transports do not carry the ID.
	if len(answer.ID) > 0 && raft.ServerID(answer.ID) != id {
		return nil, fmt.Errorf("hashiraft: %q at %q: %w: it is %q", id, address, ErrWrongServer, answer.ID)
	}
	return &answer, nil
}

// greet asks the first question of a server that raft does not send to, and returns its last index.
func (g *Guard) greet(ctx context.Context, id raft.ServerID, address raft.ServerAddress) (uint64, error) {
	bounded, cancel := context.WithTimeout(ctx, g.options.Wait)
	defer cancel()
	type result struct {
		answer *raft.AppendEntriesResponse
		err    error
	}
	r, err := within(bounded, g.raft, func() (r result) {
		r.answer, r.err = g.ask(id, address, &raft.AppendEntriesRequest{})
		return r
	})
	switch {
	case err != nil:
		return 0, fmt.Errorf("hashiraft: %q at %q: %w in time", id, address, errNoAnswer)
	case r.err != nil:
		return 0, r.err
	}
	return r.answer.LastLog, nil
}

// vetJoiner returns nil if the server at the address has this ID, and no log but the cluster's.
func (g *Guard) vetJoiner(ctx context.Context, id raft.ServerID, address raft.ServerAddress) error {
	lastIndex, err := g.greet(ctx, id, address)
	if err != nil || lastIndex == 0 || g.options.FormerMember != nil && g.options.FormerMember(id) {
		return err
	}
	return fmt.Errorf("hashiraft: %q at %q: %w, up to entry %d: start it with no data and do not bootstrap it, "+
		"or, if it was a member of this cluster, say so in Options.FormerMember", id, address, ErrOwnLog, lastIndex)
}
