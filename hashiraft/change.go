package hashiraft

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/raftguard/raftguard/membership"
)

// A request is a change, and the call that makes it. With the zero request there
// is nothing to change.
type request struct {
	change membership.Change
	send   func() raft.IndexFuture
}

// change works out a request from the configuration, and makes it if it is allowed.
func (g *Guard) change(ctx context.Context, id raft.ServerID, requestFor func(*look) (request, error)) error {
	if id == "" {
		return invalid("the server's ID is empty")
	}
	if err := g.validate(); err != nil {
		return err
	}
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	l, err := g.look(ctx)
	if err != nil {
		return err
	}
	r, err := requestFor(l)
	switch {
	case err != nil:
		return err
	case r.send == nil && l.pending:
		// The configuration is as the caller wants it, and may yet be undone.
		return fmt.Errorf("hashiraft: %w: the leader cannot confirm its configuration yet", membership.ErrChangePending)
	case r.send == nil:
		return nil
	}
	if err := l.judge(ctx, r.change); err != nil {
		return err
	}
	return g.send(ctx, r)
}

// changeWhenReady repeats a change for as long as its error shows that the server
// is not ready. Between two tries, other callers get their turn.
func (g *Guard) changeWhenReady(ctx context.Context, id raft.ServerID, requestFor func(*look) (request, error), notReady func(error) bool) error {
	err := g.change(ctx, id, requestFor)
	for notReady(err) {
		obstacle := err
		sleep(ctx, 50*time.Millisecond)
		err = g.change(ctx, id, requestFor)
		gaveUp := ctx.Err() != nil && err != nil && !errors.Is(err, ErrMayCommit)
		if gaveUp {
			return fmt.Errorf("%w: %w", ctx.Err(), obstacle)
		}
	}
	return err
}

// judge proves the servers for as long as that can alter the verdict, and returns its error.
func (l *look) judge(ctx context.Context, ch membership.Change) error {
	o := l.guard.options
	policies := append([]membership.Policy{leaderStays{}}, o.Policies...)
	c, err := l.prove(ctx, func(c membership.Cluster) bool {
		v := o.Limits.Check(c, ch, leaderStays{})
		switch {
		case v.Allowed():
			return len(o.Policies) == 0 // a policy's answer must not depend on who was quickest
		case v.Alternative().Kind() == membership.KindTransferLeader:
			return true // no proof by this leader can stand in for its handing over
		}
		return v.Outcome() == membership.Refused && v.Reason() != ErrIsLeader
	})
	if err != nil {
		return err
	}
	return o.Limits.Check(c, ch, policies...).Err()
}

// send makes a change, and waits until it has committed.
func (g *Guard) send(ctx context.Context, r request) error {
	future, err := within(ctx, g.raft, func() raft.IndexFuture {
		future := r.send()
		_ = future.Error() // this waits, and the future keeps the answer
		return future
	})
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", err, ErrMayCommit)
	case future.Error() == nil:
		return nil
	case future.Index() == 0: // it got no place in the log
		return fmt.Errorf("hashiraft: the change was not made: %w", future.Error())
	}
	return fmt.Errorf("%w: %w", future.Error(), ErrMayCommit)
}

// leaderStays is the policy that keeps the leader from being removed or demoted.
type leaderStays struct{}

func (leaderStays) Admit(c membership.Cluster, ch membership.Change) error {
	leader, _ := c.Leader()
	if ch.ID() != leader || ch.Kind() == membership.KindUpdate {
		return nil
	}
	objection := isLeader{leader: c.Describe(leader), successor: "a voter that is up"}
	for _, m := range c.Members() {
		if transfer := membership.TransferLeader(m.ID); m.ID != leader && membership.Check(c, transfer).Allowed() {
			objection.successor = m.String()
			objection.transfer = transfer
			break
		}
	}
	return objection
}

type isLeader struct {
	leader, successor string
	transfer          membership.Change
}

func (e isLeader) Error() string { return e.leader + " is the leader, so move leadership first" }

func (e isLeader) Unwrap() error { return ErrIsLeader }

func (e isLeader) Remedy() string {
	return "move leadership from " + e.leader + " to " + e.successor + ", then ask the new leader"
}

func (e isLeader) Alternative() membership.Change { return e.transfer }
