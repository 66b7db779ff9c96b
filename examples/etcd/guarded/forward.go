package main

import (
	"context"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.uber.org/zap"
	"google.golang.org/grpc/metadata"
)

// forwardedKey marks a request that has been forwarded, so that two members that
// each take the other for the leader do not pass it back and forth.
const forwardedKey = "raftguard-forwarded"

// forward sends a request to the leader with the caller's token, and fills in
// the response. The leader's error is returned as it is, with its code.
func forward(ctx context.Context, server *etcdserver.EtcdServer, method string, req, response any) error {
	leader := server.Cluster().Member(server.Leader())
	if leader == nil || len(leader.ClientURLs) == 0 {
		return rpctypes.ErrGRPCNoLeader
	}
	incoming, _ := metadata.FromIncomingContext(ctx)
	if len(incoming.Get(forwardedKey)) > 0 {
		return rpctypes.ErrGRPCLeaderChanged
	}
	outgoing := metadata.Pairs(forwardedKey, "true")
	outgoing.Set(rpctypes.TokenFieldNameGRPC, incoming.Get(rpctypes.TokenFieldNameGRPC)...)
	outgoing.Set(rpctypes.TokenFieldNameSwagger, incoming.Get(rpctypes.TokenFieldNameSwagger)...)

	// On a cluster with TLS, this needs the same as the observer in main.go.
	client, err := clientv3.New(clientv3.Config{Endpoints: leader.ClientURLs, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	return client.ActiveConnection().Invoke(metadata.NewOutgoingContext(ctx, outgoing), method, req, response)
}
