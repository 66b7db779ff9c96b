package raftconf

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/raftguard/raftguard/membership"
)

// A leadership follows a node through one term as leader. The application owns
// the node's Ready channel, so all that is known here comes from polling its status.
type leadership struct {
	node   raft.Node
	term   uint64
	wait   time.Duration
	status raft.Status // the latest
}

func leadershipOf(node raft.Node, wait time.Duration) (*leadership, error) {
	st := node.Status()
	switch {
	case st.ID == raft.None:
		return nil, raft.ErrStopped
	case st.RaftState != raft.StateLeader:
		return nil, ErrNotLeader
	}
	return &leadership{node: node, term: get[uint64](st.Term), wait: wait, status: st}, nil
}

// await polls the status until done returns true or the wait is over. Its
// error says that the leadership or the context has ended.
func (l *leadership) await(ctx context.Context, done func() bool) error {
	// A group in memory answers sooner than the shortest sleep would end.
	const pollsWithoutSleep = 30
	start := time.Now()
	for polls := 0; ; polls++ {
		l.status = l.node.Status()
		switch {
		case l.status.ID == raft.None:
			return raft.ErrStopped
		case l.status.RaftState != raft.StateLeader, get[uint64](l.status.Term) != l.term:
			return ErrLeadershipLost
		case ctx.Err() != nil:
			return ctx.Err()
		case done(), time.Since(start) >= l.wait:
			return nil
		case polls < pollsWithoutSleep:
			runtime.Gosched()
		default:
			time.Sleep(min(time.Microsecond+time.Since(start)/16, 10*time.Millisecond))
		}
	}
}

// setBarrier proposes an empty entry, and returns the index of an entry that is
// newer than the call. The leader has applied that entry, unless it was too slow.
//
// raft does not say which index a proposal gets, nor where its log ends: the
// commit index and the leader's Match leave out what is still being written. A
// member that the leader streams to has been sent it all, so its Next tells.
// Without such a member, two entries go ahead to flush the log. The first is
// applied once the write under way has ended, and the second once the rest is written.
func (l *leadership) setBarrier(ctx context.Context) (uint64, error) {
	const flushes = 2
	for round := 0; ; round++ {
		barrier, exact := nextIndex(l.status)
		bounded, cancel := context.WithTimeout(ctx, l.wait)
		err := l.node.Propose(bounded, nil)
		cancel()
		// If raft has not taken the entry, the status says why.
		ended := l.await(ctx, func() bool { return err != nil || l.status.Applied >= barrier })
		if err != nil || ended != nil || l.status.Applied < barrier {
			// Even if the index is applied by now, it may be an older entry's.
			return max(barrier, l.status.Applied+1), ended
		}
		if exact || round == flushes {
			return barrier, nil
		}
	}
}

// nextIndex returns the index that the leader's next entry gets if exact is
// true, and otherwise a lower bound.
func nextIndex(st raft.Status) (index uint64, exact bool) {
	for id, pr := range st.Progress {
		index = max(index, pr.Next)
		if id != st.ID && pr.State == tracker.StateReplicate && !pr.Inflights.Full() {
			exact = true
		}
	}
	return index, exact
}

// awaitChange waits until a change that was proposed has led to the cluster next.
func (l *leadership) awaitChange(ctx context.Context, next membership.Cluster) error {
	before := l.status.Config
	for {
		err := l.await(ctx, func() bool { return l.has(next) })
		if l.has(next) { // even with an error: a leader that removes itself steps down
			break
		}
		if err != nil {
			return fmt.Errorf("%w: %w", err, ErrMayCommit)
		}
		// raft drops a change without a word. If a later entry is applied, it has.
		barrier, err := l.setBarrier(ctx)
		if err == nil && l.status.Applied >= barrier && l.status.Config.String() == before.String() {
			return fmt.Errorf("raftconf: the change had no effect: %w", raft.ErrProposalDropped)
		}
	}
	// The application has called ApplyConfChange. Let it finish with the entry.
	commit := get[uint64](l.status.Commit)
	_ = l.await(ctx, func() bool { return l.status.Applied >= commit }) // the change stands either way
	return nil
}

// has reports whether the node's configuration is that of c.
func (l *leadership) has(c membership.Cluster) bool {
	s, err := stateOf(confStateOf(l.status))
	sameRole := func(a, b membership.Member) bool { return a.ID == b.ID && a.Role == b.Role }
	return err == nil && s.Joint == c.Quorum().Joint() && slices.EqualFunc(s.Members, c.Members(), sameRole)
}
