package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raftguard/raftguard/examples/etcd/observe"
	"github.com/raftguard/raftguard/membership"
)

// A guard lets a membership request through only if its verdict is allowed.
//
// A follower refuses every such request, and names the leader. Two changes that
// are each safe can be fatal together, so they must queue in one place; and a
// promotion that a follower relays goes over the peer port, past the leader's
// interceptors. For the same reason every member must run the guard.
//
// The guard runs before etcd checks the caller's role, so its refusals show
// member names to any client that can connect.
type guard struct {
	server atomic.Pointer[etcdserver.EtcdServer]
	mu     sync.Mutex // held from the observation until the change is applied
}

func (g *guard) intercept(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	change, ok := changeOf(req)
	if !ok {
		return next(ctx, req)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.check(ctx, change); err != nil {
		return nil, status.Error(codes.FailedPrecondition, "raftguard: "+err.Error())
	}
	return next(ctx, req)
}

func changeOf(req any) (membership.Change, bool) {
	switch r := req.(type) {
	case *pb.MemberPromoteRequest:
		return membership.Promote(membership.ID(r.ID)), true
	case *pb.MemberRemoveRequest:
		return membership.Remove(membership.ID(r.ID)), true
	case *pb.MemberAddRequest:
		add := membership.AddVoter
		if r.IsLearner {
			add = membership.AddLearner
		}
		// etcd picks the ID later, so any unused one will do.
		return add(math.MaxUint64).WithName("the new member").WithPeerURLs(r.PeerURLs...), true
	}
	return membership.Change{}, false
}

func (g *guard) check(ctx context.Context, change membership.Change) error {
	server := g.server.Load()
	if server == nil {
		return errors.New("the server is starting")
	}
	// An embedder cannot reach raft's progress, so it asks the members. A fork
	// can: see etcdrules.FromLeader.
	seen, err := observe.Cluster(ctx, server.Cfg.ClientURLs.StringSlice()...)
	if err != nil {
		return fmt.Errorf("the cluster cannot be observed: %w", err)
	}
	switch leader, _ := seen.Cluster.Leader(); {
	case leader == 0:
		return errors.New("no leader is known")
	case leader != membership.ID(server.MemberID()):
		return fmt.Errorf("send membership requests to the leader, %s", seen.Cluster.Describe(leader))
	}
	if v := membership.Check(seen.Cluster, change); !v.Allowed() {
		return fmt.Errorf("%w Next: %s", v.Err(), v.Remedy())
	}
	return nil
}
