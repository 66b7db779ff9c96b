package main

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raftguard/raftguard/etcdlive"
	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/membership"
)

// A guard lets a membership request through only if its verdict is allowed.
//
// Two changes that are each safe can be fatal together, so they must queue in one
// place: a follower forwards each request to the leader's client port. etcd's
// own relay of a promotion would go over the peer port, past the leader's
// interceptors. For the same reason every member must run the guard.
type guard struct {
	// An embedder cannot reach raft's progress, so it asks the members.
	observer *etcdlive.Observer
	server   atomic.Pointer[etcdserver.EtcdServer]
	mu       sync.Mutex // held from the observation until the change is applied
}

func (g *guard) intercept(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	change, response := changeOf(req)
	if response == nil {
		return next(ctx, req)
	}
	server := g.server.Load()
	if server == nil {
		return nil, status.Error(codes.Unavailable, "raftguard: the server is starting")
	}
	// Interceptors run before etcd checks the caller's role, and a refusal names members.
	caller, err := server.AuthInfoFromCtx(ctx)
	if err != nil {
		return nil, rpctypes.ErrGRPCInvalidAuthToken // a client then logs in again
	}
	if server.AuthStore().IsAdminPermitted(caller) != nil {
		return nil, rpctypes.ErrGRPCPermissionDenied
	}
	if server.Leader() != server.MemberID() {
		return response, forward(ctx, server, info.FullMethod, req, response)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.check(ctx, membership.ID(server.MemberID()), change); err != nil {
		return nil, err
	}
	return next(ctx, req)
}

// changeOf returns the change that a request asks for, and an empty response of
// the request's type. That is nil for any other request.
func changeOf(req any) (membership.Change, any) {
	switch r := req.(type) {
	case *pb.MemberPromoteRequest:
		return membership.Promote(membership.ID(r.ID)), &pb.MemberPromoteResponse{}
	case *pb.MemberRemoveRequest:
		return membership.Remove(membership.ID(r.ID)), &pb.MemberRemoveResponse{}
	case *pb.MemberUpdateRequest:
		return membership.Update(membership.ID(r.ID), r.PeerURLs...), &pb.MemberUpdateResponse{}
	case *pb.MemberAddRequest:
		add := membership.AddVoter
		if r.IsLearner {
			add = membership.AddLearner
		}
		// etcd picks the ID later, so any unused one will do.
		return add(math.MaxUint64).WithName("the new member").WithPeerURLs(r.PeerURLs...), &pb.MemberAddResponse{}
	}
	return membership.Change{}, nil
}

// etcdErrors are the refusals for which callers expect etcd's own error. They
// take "not found" as the success of a removal, and retry on "not ready".
var etcdErrors = map[membership.Reason]error{
	membership.ErrNotFound:          rpctypes.ErrGRPCMemberNotFound,
	membership.ErrPeerURLExists:     rpctypes.ErrGRPCPeerURLExist,
	membership.ErrNotLearner:        rpctypes.ErrGRPCMemberNotLearner,
	membership.ErrLearnerNotStarted: rpctypes.ErrGRPCLearnerNotReady,
	membership.ErrLearnerLagging:    rpctypes.ErrGRPCLearnerNotReady,
	membership.ErrNoLeader:          rpctypes.ErrGRPCNoLeader,
}

func (g *guard) check(ctx context.Context, self membership.ID, change membership.Change) error {
	seen, err := g.observer.Observe(ctx)
	if err != nil {
		return status.Errorf(codes.Unavailable, "raftguard: the cluster cannot be observed: %v", err)
	}
	v := membership.Check(seen.Cluster, change)
	leader, _ := seen.Cluster.Leader()
	switch {
	case etcdErrors[v.Reason()] != nil:
		return etcdErrors[v.Reason()]
	case !v.Allowed():
		return status.Errorf(codes.FailedPrecondition, "raftguard: %v Next: %s", v.Err(), etcdrules.Remedy(v))
	case leader != self:
		return rpctypes.ErrGRPCLeaderChanged // requests now queue elsewhere
	}
	return nil
}
