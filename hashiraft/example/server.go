package main

import (
	"errors"
	"io"
	"log"
	"time"

	"github.com/hashicorp/raft"
)

// A server is an ordinary raft server, with its log in memory.
type server struct {
	*raft.Raft
	id        raft.ServerID
	address   raft.ServerAddress
	transport *raft.NetworkTransport
}

func start(id raft.ServerID) *server {
	transport, err := raft.NewTCPTransport("127.0.0.1:0", nil, 3, 10*time.Second, io.Discard)
	must(err)
	config := raft.DefaultConfig()
	config.LocalID = id
	config.LogOutput = io.Discard
	store := raft.NewInmemStore()
	r, err := raft.NewRaft(config, stateless{}, store, store, raft.NewInmemSnapshotStore(), transport)
	must(err)
	return &server{Raft: r, id: id, address: transport.LocalAddr(), transport: transport}
}

// bootstrap founds a cluster with this server as its only voter.
func (s *server) bootstrap() {
	must(s.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: s.id, Address: s.address}}}).Error())
}

func stop(servers ...*server) {
	for _, s := range servers {
		must(s.Shutdown().Error())
	}
}

// stateless stands in for your state machine.
type stateless struct{}

func (stateless) Apply(*raft.Log) any                 { return nil }
func (stateless) Snapshot() (raft.FSMSnapshot, error) { return nil, errors.ErrUnsupported }
func (stateless) Restore(io.ReadCloser) error         { return errors.ErrUnsupported }

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
