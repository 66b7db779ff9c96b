package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/examples/etcd/observe"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

// machines run the etcd processes. Every call must bear repeating.
type machines interface {
	Start(id membership.ID, name, initialCluster string)
	Stop(id membership.ID)
	Running() []membership.ID
}

// A controller takes a cluster to a goal. It remembers nothing between steps,
// so it can be restarted at any time.
type controller struct {
	endpoints []string // of every member, the newcomers too
	goal      plan.Goal
	machines  machines
	logf      func(format string, args ...any)
}

// run takes steps until the goal is reached or ctx ends. A failed request is
// not repeated, since it may have committed: the next observation tells.
func (c controller) run(ctx context.Context) error {
	for {
		step, err := c.step(ctx)
		if step.Action == plan.Done || errors.Is(err, errGoal) {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(max(step.Pause, 500*time.Millisecond)):
		}
	}
}

var errGoal = errors.New("this goal can never be reached")

// step observes the cluster, and takes the next step.
func (c controller) step(ctx context.Context) (step plan.Step, err error) {
	defer func() {
		if err != nil {
			c.logf("not yet: %v", err)
		}
	}()
	seen, err := observe.Cluster(ctx, c.endpoints...)
	if err != nil {
		return step, err
	}
	leader, _ := seen.Cluster.Leader()
	if leader == 0 {
		return step, etcdrules.ErrNoLeader
	}
	release, err := etcdrules.New(seen.Versions[leader])
	if err != nil {
		return step, err
	}
	step, err = plan.Next(seen.Cluster, c.goal, plan.Options{Policies: []membership.Policy{release}, Running: c.machines.Running()})
	if errors.Is(err, membership.ErrInvalid) {
		err = fmt.Errorf("%w: %w", errGoal, err)
	}
	if err != nil {
		return step, err
	}
	c.logf("%s", step.Description)

	switch step.Action {
	case plan.Start:
		c.machines.Start(step.Member, step.Name, initialCluster(seen.Cluster, step))
	case plan.Stop:
		c.machines.Stop(step.Member)
	case plan.AddLearner, plan.Promote, plan.Remove, plan.TransferLeader:
		if err = c.request(ctx, leader, step); err != nil {
			if meaning, ok := release.Explain(seen.Cluster, err.Error()); ok {
				err = fmt.Errorf("%w: %s", err, meaning.Explanation)
			}
		}
	default: // a wait, for the next observation
	}
	return step, err
}

// request sends a step to the leader, whose answer the plan has predicted.
func (c controller) request(ctx context.Context, leader membership.ID, step plan.Step) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	client, err := c.dial(ctx, leader)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	switch id := uint64(step.Member); step.Action {
	case plan.AddLearner:
		_, err = client.MemberAddAsLearner(ctx, step.PeerURLs)
	case plan.Promote:
		_, err = client.MemberPromote(ctx, id)
	case plan.Remove:
		_, err = client.MemberRemove(ctx, id)
	default:
		_, err = client.MoveLeader(ctx, id)
	}
	return err
}

func (c controller) dial(ctx context.Context, id membership.ID) (*clientv3.Client, error) {
	client, err := observe.Dial(c.endpoints...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Close() }()
	list, err := client.MemberList(ctx)
	if err != nil {
		return nil, err
	}
	for _, m := range list.Members {
		if m.ID == uint64(id) {
			return observe.Dial(m.ClientURLs...)
		}
	}
	return nil, etcdrules.ErrNotFound
}

// initialCluster returns the --initial-cluster of the member that a step starts.
func initialCluster(c membership.Cluster, start plan.Step) string {
	var peers []string
	for _, m := range c.Members() {
		if m.ID == start.Member {
			m.Name = start.Name
		}
		for _, url := range m.PeerURLs {
			peers = append(peers, m.Name+"="+url)
		}
	}
	return strings.Join(peers, ",")
}
