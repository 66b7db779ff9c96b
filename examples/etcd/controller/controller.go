package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
	"github.com/raftguard/raftguard/promote"
)

// A cluster is what the controller acts on: a real etcd, or a membershiptest.Fake.
type cluster interface {
	// Options returns what only the machines know: Running and Restarted.
	Options() plan.Options
	Observe() (membership.Cluster, error)
	Do(plan.Step) error
	Now() time.Time
}

// A controller takes a cluster to a goal. It can be killed at any time: all that
// it forgets is the tracker's clocks, which only makes it wait longer.
type controller struct {
	cluster cluster
	release membership.Policy // what etcd itself would refuse
	tracker promote.Tracker
	goal    plan.Goal
	logf    func(format string, args ...any)
}

// step observes the cluster, and takes the next step. A failed request is not
// repeated, since it may have committed: the next observation tells.
func (c *controller) step() (done bool, err error) {
	// The machines come first, so that the proof of a restarted member is its new process's.
	options := c.cluster.Options()
	seen, err := c.cluster.Observe()
	if err != nil {
		return false, err
	}
	if err := c.tracker.Observe(seen, c.cluster.Now()); err != nil {
		return false, finalError{err}
	}
	for id, why := range c.tracker.Spared() {
		c.logf("not evicting %s: %s", seen.Describe(id), why)
	}

	options.Policies = []membership.Policy{c.release, &c.tracker}
	step, err := plan.Next(seen, c.goal.Evicting(c.tracker.Evictable()...), options)
	var blocked *plan.BlockedError
	switch {
	case errors.As(err, &blocked):
		return false, fmt.Errorf("%w Next: %s", err, blocked.Remedy())
	case errors.Is(err, membership.ErrInvalid):
		return false, finalError{err}
	case err != nil:
		return false, err
	}
	c.logf("%s", step.Description)
	return step.Action == plan.Done, c.cluster.Do(step)
}

// A finalError says that the goal or the settings make no sense. Every other error may pass.
type finalError struct{ error }

// run takes steps until the goal is reached or ctx ends. It holds the lock all the
// while, so that nobody else acts between a question and the member's return.
func (c *controller) run(ctx context.Context, l *lock) error {
	defer l.release()
	for {
		done := false
		err := l.take()
		if err == nil {
			done, err = c.step()
		}
		if done || errors.As(err, new(finalError)) {
			return err
		}
		if err != nil {
			c.logf("not yet: %v", err)
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(250 * time.Millisecond):
		}
	}
}
