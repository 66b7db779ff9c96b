//go:build go1.25

package hashiraft

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

// A fault is what is wrong with one server.
type fault string

const (
	noFault          fault = "none"
	dead             fault = "dead server"
	lostRequests     fault = "lost requests"
	lostReplies      fault = "lost replies"
	hungStore        fault = "hung store"
	fullStore        fault = "full store"
	hungStateMachine fault = "hung state machine"
	anonymous        fault = "anonymous" // its answers carry no ID
)

// A cluster is real raft servers with raft's default timing. Each is named by a
// letter, which is its ID and its address, and a leads.
type cluster struct {
	tb      testing.TB
	ctx     context.Context
	guard   *Guard // a's
	servers sync.Map
	cut     atomic.Pointer[string] // two letters
	tcp     bool                   // there is no fault then
	dir     string                 // if set, each write also goes to a real file
}

type server struct {
	*raft.Raft
	cluster   *cluster
	id        raft.ServerID
	transport raft.Transport
	memory    *raft.InmemTransport
	file      *os.File
	fault     atomic.Value
	heartbeat atomic.Pointer[func(raft.RPC)]
}

// inCluster runs a test in virtual time. That fails if a goroutine is left behind.
func inCluster(t *testing.T, voters string, test func(t *testing.T, c *cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{tb: t}
		t.Cleanup(func() {
			c.cut.Store(nil)
			for _, s := range c.all() {
				s.suffer(noFault)
			}
			time.Sleep(time.Second)
			c.stop()
			time.Sleep(time.Minute) // for the calls that wait on a transport
		})
		c.found(voters)
		var cancel context.CancelFunc
		c.ctx, cancel = context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		test(t, c)
	})
}

// found grows a cluster by the bare library.
func (c *cluster) found(voters string) {
	a := c.start("a")
	a.bootstrap()
	for _, letter := range voters[1:] {
		s := c.start(raft.ServerID(letter))
		require.NoError(c.tb, a.AddVoter(s.id, s.transport.LocalAddr(), 0, 0).Error())
	}
	require.True(c.tb, c.takesWrites())
	c.guard = New(a.Raft, a.transport, Options{})
}

func (c *cluster) start(id raft.ServerID) *server {
	s := &server{cluster: c, id: id}
	s.fault.Store(noFault)
	_, s.memory = raft.NewInmemTransport(raft.ServerAddress(id))
	s.transport = faultyTransport{s.memory, s}
	var err error
	if c.tcp {
		s.transport, err = raft.NewTCPTransport("127.0.0.1:0", nil, 3, 10*time.Second, io.Discard)
		require.NoError(c.tb, err)
	}
	if c.dir != "" {
		s.file, err = os.Create(filepath.Join(c.dir, string(id)))
		require.NoError(c.tb, err)
	}
	config := raft.DefaultConfig()
	config.LocalID = id
	config.LogLevel = "off"
	config.TrailingLogs = 0
	config.ShutdownOnRemove = id == "a" // a joiner may come back
	store := raft.NewInmemStore()
	s.Raft, err = raft.NewRaft(config, stateMachine{&raft.MockFSM{}, s}, faultyStore{store, s}, store, raft.NewInmemSnapshotStore(), s.transport)
	require.NoError(c.tb, err)
	c.listen(s, raft.ServerAddress(id))
	return s
}

// listen makes s the server that answers at an address.
func (c *cluster) listen(s *server, address raft.ServerAddress) {
	c.servers.Store(address, s)
	c.servers.Range(func(at, other any) bool {
		other.(*server).memory.Connect(address, s.memory)
		s.memory.Connect(at.(raft.ServerAddress), other.(*server).memory)
		return true
	})
}

func (c *cluster) at(address raft.ServerAddress) *server {
	s, _ := c.servers.Load(address)
	found, _ := s.(*server)
	return found
}

func (c *cluster) all() (servers []*server) {
	c.servers.Range(func(_, s any) bool {
		servers = append(servers, s.(*server))
		return true
	})
	return servers
}

func (c *cluster) stop() {
	for _, s := range c.all() {
		require.NoError(c.tb, s.Shutdown().Error())
		_ = s.file.Close() // there may be none
	}
}

// configuration returns a's, such as "a b (c) d@e" for a non-voter c, and d at the address e.
func (c *cluster) configuration() string {
	var words []string
	for _, s := range c.at("a").GetConfiguration().Configuration().Servers {
		word := string(s.ID)
		if string(s.Address) != word {
			word += "@" + string(s.Address)
		}
		if s.Suffrage != raft.Voter {
			word = "(" + word + ")"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// takesWrites reports whether three writes are applied, within a minute.
func (c *cluster) takesWrites() bool {
	done := 0
	for start := time.Now(); done < 3 && time.Since(start) < time.Minute; time.Sleep(100 * time.Millisecond) {
		for _, s := range c.all() {
			if s.State() == raft.Leader && s.write() {
				done++
			}
		}
	}
	return done >= 3
}

func (s *server) write() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	outcome, err := within(ctx, s.Raft, func() error { return s.Apply([]byte("write"), time.Second).Error() })
	return err == nil && outcome == nil
}

func (s *server) bootstrap() {
	self := raft.Server{ID: s.id, Address: s.transport.LocalAddr()}
	require.NoError(s.cluster.tb, s.BootstrapCluster(raft.Configuration{Servers: []raft.Server{self}}).Error())
	<-s.LeaderCh()
}

func (s *server) has(f fault) bool { return s.fault.Load() == f }

func (s *server) suffer(f fault) {
	s.fault.Store(f)
	if f == dead {
		s.Shutdown()
	}
}

func (s *server) hangWhile(f fault) {
	for s.has(f) {
		time.Sleep(100 * time.Millisecond)
	}
}

type stateMachine struct {
	*raft.MockFSM
	server *server
}

func (m stateMachine) Apply(entry *raft.Log) any {
	m.server.hangWhile(hungStateMachine)
	return m.MockFSM.Apply(entry)
}

type faultyStore struct {
	*raft.InmemStore
	server *server
}

func (f faultyStore) StoreLogs(entries []*raft.Log) error {
	f.server.hangWhile(hungStore)
	if f.server.has(fullStore) {
		return errors.New("no space left")
	}
	if file := f.server.file; file != nil {
		_, err := fmt.Fprintln(file, len(entries))
		if err := errors.Join(err, file.Sync()); err != nil {
			return err
		}
	}
	return f.InmemStore.StoreLogs(entries)
}

// A faultyTransport loses messages. Like raft's network transport, it answers
// heartbeats beside the main loop, so they go on while a store hangs.
type faultyTransport struct {
	*raft.InmemTransport
	server *server
}

func (f faultyTransport) carry(target raft.ServerAddress, call func(to *server) error) error {
	from, to := f.server, f.server.cluster.at(target)
	if to == nil || to.has(dead) {
		return errors.New("connection refused")
	}
	cut := from.cluster.cut.Load()
	isCut := cut != nil && slices.Contains([]raft.ServerID{from.id + to.id, to.id + from.id}, raft.ServerID(*cut))
	time.Sleep(time.Millisecond)
	if !isCut && !to.has(lostRequests) && !from.has(lostReplies) {
		if err := call(to); !to.has(lostReplies) && !from.has(lostRequests) {
			return err
		}
	}
	time.Sleep(2 * time.Second)
	return errors.New("timed out")
}

func (f faultyTransport) SetHeartbeatHandler(handle func(raft.RPC)) {
	f.server.heartbeat.Store(&handle)
}

func (f faultyTransport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	return f.carry(target, func(to *server) error {
		isHeartbeat := req.Term != 0 && req.PrevLogEntry == 0 && len(req.Entries) == 0 && req.LeaderCommitIndex == 0
		if !isHeartbeat {
			err := f.InmemTransport.AppendEntries(id, target, req, resp)
			if to.has(anonymous) {
				resp.ID = nil
			}
			return err
		}
		answers := make(chan raft.RPCResponse, 1)
		(*to.heartbeat.Load())(raft.RPC{Command: req, RespChan: answers})
		if len(answers) == 0 {
			return raft.ErrRaftShutdown
		}
		*resp = *(<-answers).Response.(*raft.AppendEntriesResponse)
		return nil
	})
}

func (faultyTransport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (f faultyTransport) RequestVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return f.carry(target, func(*server) error { return f.InmemTransport.RequestVote(id, target, req, resp) })
}

func (f faultyTransport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return f.carry(target, func(*server) error { return f.InmemTransport.RequestPreVote(id, target, req, resp) })
}

func (f faultyTransport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	return f.carry(target, func(*server) error { return f.InmemTransport.InstallSnapshot(id, target, req, resp, data) })
}
