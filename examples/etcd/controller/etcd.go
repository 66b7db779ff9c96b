package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/raftguard/raftguard/etcdlive"
	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

// machines run the etcd processes, and outlive the controller.
type machines interface {
	// Options returns the members that were started and have not been stopped, and
	// those that run the wanted release at the wanted address.
	Options() plan.Options
	// Do takes a start, restart or stop step. A start or a stop may come twice.
	Do(plan.Step) error
}

// An etcd is a real cluster and its machines.
type etcd struct {
	machines
	observer *etcdlive.Observer
	lock     *lock
	seen     etcdview.Result // the last observation
}

// newEtcd takes the ID of the cluster, since an address can come to lead to another.
func newEtcd(endpoints []string, clusterID uint64, m machines) (*etcd, error) {
	if clusterID == 0 {
		return nil, errors.New(`the cluster's ID is required: "etcdctl member list -w fields" shows it`)
	}
	observer, err := etcdlive.New(etcdlive.Config{Endpoints: endpoints, ClusterID: clusterID})
	return &etcd{machines: m, observer: observer, lock: &lock{endpoints: endpoints, clusterID: clusterID}}, err
}

func (e *etcd) Now() time.Time { return time.Now() }

func (e *etcd) Observe() (c membership.Cluster, err error) {
	e.seen, err = e.observer.Observe(context.Background()) // each of its calls has a time-out
	return e.seen.Cluster, err
}

// Admit makes e the policy of the release that the leader was last seen to run.
func (e *etcd) Admit(c membership.Cluster, ch membership.Change) error {
	leader, _ := e.seen.Cluster.Leader()
	release, err := etcdrules.New(e.seen.Versions[leader])
	if err != nil {
		return fmt.Errorf("the leader's release: %w", err)
	}
	return release.Admit(c, ch)
}

func (e *etcd) Do(step plan.Step) error {
	do := e.request
	switch step.Action {
	case plan.AwaitCatchUp, plan.AwaitRemoval, plan.Wait, plan.Done:
		return nil // a wait is over when the next observation says so
	case plan.Start, plan.Restart, plan.Stop:
		do = e.machines.Do
	case plan.AddLearner, plan.Promote, plan.Update, plan.TransferLeader, plan.Remove, plan.EnterJoint, plan.LeaveJoint:
	}
	// If the lock has lapsed since the observation, another may have acted.
	if err := e.lock.confirm(); err != nil {
		return err
	}
	return do(step)
}

// request sends a step to the leader, whose answer the plan has predicted.
func (e *etcd) request(step plan.Step) error {
	leader, _ := e.seen.Cluster.Leader()
	client, err := connect(e.seen.ClientURLs[leader])
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()

	switch id := uint64(step.Member); step.Action { //nolint:exhaustive // the rest are errors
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
		err = errors.New(string(step.Action) + " is no request of etcd's")
	}
	return err
}

func connect(endpoints []string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
}
