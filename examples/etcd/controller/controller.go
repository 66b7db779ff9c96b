package main

import (
	"context"
	"errors"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/etcdlive"
	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
	"github.com/raftguard/raftguard/promote"
)

// machines run the etcd processes, and outlive the controller.
type machines interface {
	// Do takes a start, restart or stop step. A start or a stop may come twice.
	Do(plan.Step) error
	// Running returns the members that were started and have not been stopped.
	Running() []membership.ID
	// Restarted returns the members that run the wanted release at the wanted address.
	Restarted() []membership.ID
}

// A controller takes a cluster to a goal. It can be killed at any time: all that
// it forgets is the tracker's clocks, which only makes it wait longer.
type controller struct {
	observer *etcdlive.Observer
	tracker  *promote.Tracker
	goal     plan.Goal
	machines machines
	logf     func(format string, args ...any)
}

// run takes steps until the goal is reached or ctx ends. A failed request is
// not repeated, since it may have committed: the next observation tells.
func (c controller) run(ctx context.Context) error {
	for {
		done, err := c.step(ctx)
		if done || errors.Is(err, membership.ErrInvalid) {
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

// step observes the cluster, and takes the next step.
func (c controller) step(ctx context.Context) (done bool, err error) {
	// The machines come first, so that the proof of a restarted member is its new process's.
	options := plan.Options{Running: c.machines.Running(), Restarted: c.machines.Restarted()}
	seen, err := c.observer.Observe(ctx)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(seen.Findings, func(f diagnose.Finding) bool { return f.Code == diagnose.TwoClusters }) {
		return false, errors.New("there are two clusters, and a person must choose one")
	}
	if err := c.tracker.Observe(seen.Cluster, time.Now()); err != nil {
		return false, err
	}
	leader, _ := seen.Cluster.Leader()
	release, err := etcdrules.New(seen.Versions[leader])
	if err != nil {
		return false, errors.Join(etcdrules.ErrNoLeader, err)
	}

	goal := c.goal
	goal.Remove = slices.Concat(goal.Remove, c.tracker.Evictable())
	goal.Remove = slices.Compact(slices.Sorted(slices.Values(goal.Remove)))
	options.Policies = []membership.Policy{release, c.tracker, membership.RefuseWarnings(membership.WarnUnconfirmed)}
	step, err := plan.Next(seen.Cluster, goal, options)
	if err != nil {
		return false, err
	}
	c.logf("%s", step.Description)

	switch step.Action {
	case plan.Start, plan.Restart, plan.Stop:
		return false, c.machines.Do(step)
	case plan.AddLearner, plan.Promote, plan.Update, plan.TransferLeader, plan.Remove:
		return false, request(ctx, seen.ClientURLs[leader], step)
	default: // a wait is over when the next observation says so
		return step.Action == plan.Done, nil
	}
}

// request sends a step to the leader, whose answer the plan has predicted.
func request(ctx context.Context, leaderURLs []string, step plan.Step) error {
	client, err := clientv3.New(clientv3.Config{Endpoints: leaderURLs, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()

	switch id := uint64(step.Member); step.Action {
	case plan.AddLearner:
		_, err = client.MemberAddAsLearner(ctx, step.PeerURLs)
	case plan.Promote:
		_, err = client.MemberPromote(ctx, id)
	case plan.Update:
		_, err = client.MemberUpdate(ctx, id, step.PeerURLs)
	case plan.TransferLeader:
		_, err = client.MoveLeader(ctx, id)
	case plan.Remove:
		_, err = client.MemberRemove(ctx, id)
	default:
		err = errors.New(string(step.Action) + " is no request")
	}
	return err
}
