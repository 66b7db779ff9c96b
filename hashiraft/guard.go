package hashiraft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/raftguard/raftguard/membership"
)

var (
	// ErrMayCommit comes together with another error, and says that the change was
	// handed to raft. After an error that does not match it, the change never commits.
	ErrMayCommit = errors.New("the change was proposed, and may still commit")
	// ErrOwnLog says that a joiner has a log already. raft has no cluster ID, so it
	// would take that log for a part of this cluster's, and the states would differ.
	ErrOwnLog = errors.New("the server has a log of its own")
	// ErrWrongServer says that the server at an address has another ID.
	ErrWrongServer = errors.New("another server answers at that address")
)

// ErrIsLeader is the reason for refusing to remove or demote the leader, which
// raft would shut down. The verdict's Alternative is a transfer, if one is safe.
const ErrIsLeader membership.Reason = "is-leader"

// Options adjust a [Guard]. The zero Options are safe.
type Options struct {
	// Wait is how long the servers have to store a barrier, and a joiner to answer
	// each question. Zero means one second.
	Wait time.Duration
	// Limits and Policies are further conditions on a change. With policies, a
	// call waits for every server, and not only for those that the change needs.
	Limits   membership.Limits
	Policies []membership.Policy
	// FormerMember says whether a server that joins or moves, and has a log, got
	// that from this cluster. If it is nil, none did.
	FormerMember func(raft.ServerID) bool
}

// A Guard makes the membership changes of one server while it leads, and only those
// that are proved safe. Send every change through it. It is safe for concurrent
// use, and needs no closing.
//
// A method returns nil once the change has committed, or if there is nothing to
// change. A refusal is a [*membership.VerdictError], with the reason and the remedy.
// Other errors match the context's error or one of raft's, such as raft.ErrNotLeader
// or raft.ErrLeadershipLost, and also [ErrMayCommit] if the outcome is open.
type Guard struct {
	raft      *raft.Raft
	transport raft.Transport
	options   Options
	turn      chan struct{} // full while a change is under way
}

// New returns a Guard for r, given the transport that raft.NewRaft was given.
func New(r *raft.Raft, transport raft.Transport, o Options) *Guard {
	o.Wait = cmp.Or(o.Wait, time.Second)
	o.Policies = slices.Clone(o.Policies)
	return &Guard{raft: r, transport: transport, options: o, turn: make(chan struct{}, 1)}
}

// Observe proves the servers, and returns the cluster for membership.Check and for
// the packages plan and promote. Each member has its server's ID as its Name, and
// [membership.IDOf] that as its ID. A server that is not proved within the Wait is
// stuck, and never down: a leader cannot tell a dead server from a slow one.
func (g *Guard) Observe(ctx context.Context) (membership.Cluster, error) {
	l, err := g.look(ctx)
	if err != nil {
		return membership.Cluster{}, err
	}
	return l.prove(ctx, func(membership.Cluster) bool { return false })
}

// AddVoter does what [Guard.AddNonvoter] does, waits until the server has caught
// up, and promotes it. A snapshot can take long, so only the context ends that
// wait. After an error the server may be a non-voter, and the call can be repeated.
func (g *Guard) AddVoter(ctx context.Context, id raft.ServerID, address raft.ServerAddress) error {
	if err := g.AddNonvoter(ctx, id, address); err != nil {
		return err
	}
	promotion := func(l *look) (request, error) {
		server, _ := l.server(id)
		if server.Suffrage == raft.Voter {
			return request{}, nil
		}
		return request{about(id, membership.Promote), func() raft.IndexFuture {
			return g.raft.AddVoter(id, server.Address, l.configIndex, g.options.Wait)
		}}, nil
	}
	return g.changeWhenReady(ctx, id, promotion, func(err error) bool {
		var refusal *membership.VerdictError
		return errors.As(err, &refusal) && slices.Contains(refusal.Verdict.Probe(), idOf(id))
	})
}

// AddNonvoter adds a server that does not vote. It waits, until the context ends,
// for the server to answer, and fails with [ErrOwnLog] or [ErrWrongServer] if that
// is not an empty server with this ID.
//
// A server that is a member already keeps its suffrage, as in raft. A new address
// for it is judged as [membership.Update], and a log there needs [Options.FormerMember].
func (g *Guard) AddNonvoter(ctx context.Context, id raft.ServerID, address raft.ServerAddress) error {
	if address == "" {
		return invalid("the address is empty")
	}
	addition := func(l *look) (request, error) {
		send := func() raft.IndexFuture { return g.raft.AddNonvoter(id, address, l.configIndex, g.options.Wait) }
		server, known := l.server(id)
		switch {
		case !known:
			ch := about(id, membership.AddLearner).WithPeerURLs(string(address))
			return request{ch, send}, g.vetJoiner(ctx, id, address)
		case server.Address == address:
			return request{}, nil
		}
		// It may have to restart before it answers there, and the verdict holds without it.
		if err := g.vetJoiner(ctx, id, address); err != nil && !errors.Is(err, errNoAnswer) {
			return request{}, err
		}
		return request{membership.Update(idOf(id), string(address)), send}, nil
	}
	return g.changeWhenReady(ctx, id, addition, func(err error) bool { return errors.Is(err, errNoAnswer) })
}

// DemoteVoter makes a voter a non-voter. It refuses the leader, as [ErrIsLeader].
func (g *Guard) DemoteVoter(ctx context.Context, id raft.ServerID) error {
	return g.change(ctx, id, func(l *look) (request, error) {
		if server, _ := l.server(id); server.Suffrage != raft.Voter {
			return request{}, nil
		}
		return request{about(id, membership.Demote), func() raft.IndexFuture {
			return g.raft.DemoteVoter(id, l.configIndex, g.options.Wait)
		}}, nil
	})
}

// RemoveServer removes a server. It refuses the leader, as [ErrIsLeader]. With half
// of the voters out, removing one of those restores writes, while the leader lasts.
func (g *Guard) RemoveServer(ctx context.Context, id raft.ServerID) error {
	return g.change(ctx, id, func(l *look) (request, error) {
		if _, known := l.server(id); !known {
			return request{}, nil
		}
		return request{about(id, membership.Remove), func() raft.IndexFuture {
			return g.raft.RemoveServer(id, l.configIndex, g.options.Wait)
		}}, nil
	})
}

func idOf(id raft.ServerID) membership.ID { return membership.IDOf(string(id)) }

// about returns a change that messages show with the server's own ID.
func about(id raft.ServerID, change func(membership.ID) membership.Change) membership.Change {
	return change(idOf(id)).WithName(string(id))
}

func invalid(cause string) error {
	return fmt.Errorf("hashiraft: %w: %s", membership.ErrInvalid, cause)
}
