package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/membership"
)

// Settings are keys of etcd's configuration file, which are named as its flags.
type Settings map[string]any

// A Member is one etcd process, running or not.
type Member struct {
	Name, ClientURL, PeerURL string
	ID                       membership.ID // once it is a member
	Settings                 Settings      // on top of the cluster's

	cluster *Cluster
	dir     string
	process *os.Process
	exited  chan struct{}

	listenPeerURL string
	cut           func()
}

// lastPort is below the ephemeral range, so that no client takes the port of a
// member that is down for a moment.
var lastPort = func() *atomic.Int32 {
	port := new(atomic.Int32)
	port.Store(10000 + rand.Int32N(15000))
	return port
}()

func freeAddress() string {
	for {
		address := fmt.Sprint("127.0.0.1:", lastPort.Add(1))
		if l, err := net.Listen("tcp", address); err == nil && l.Close() == nil {
			return address
		}
	}
}

// DataDir returns the member's data directory.
func (m *Member) DataDir() string { return filepath.Join(m.dir, "data") }

// Running reports whether the process is there.
func (m *Member) Running() bool {
	select {
	case <-m.exited:
		return false
	default:
		return m.process != nil
	}
}

// Start runs the process, unless it runs. A new member needs initial-cluster in its Settings.
func (m *Member) Start() {
	if m.Running() {
		return
	}
	t := m.cluster.t
	settings := Settings{
		"name": m.Name, "data-dir": m.DataDir(), "enable-grpc-gateway": true, "initial-cluster-state": "existing",
		"listen-client-urls": m.ClientURL, "advertise-client-urls": m.ClientURL,
		"listen-peer-urls": m.listenPeerURL, "initial-advertise-peer-urls": m.PeerURL,
	}
	maps.Copy(settings, m.cluster.Settings)
	maps.Copy(settings, m.Settings)
	config, err := json.Marshal(settings)
	require.NoError(t, err)
	file := filepath.Join(m.dir, "config.json")
	require.NoError(t, os.WriteFile(file, config, 0o600))
	log, err := os.OpenFile(filepath.Join(m.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(t, err)

	cmd := exec.Command(m.cluster.Binary, "--config-file", file)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	require.NoError(t, log.Close())
	exited := make(chan struct{})
	m.process, m.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // it is killed, or exits when it is removed
		close(exited)
	}()
}

// Kill ends the process as a crash would, and waits until it has gone.
func (m *Member) Kill() {
	if m.Running() {
		_ = m.process.Kill() // it may just have exited
		<-m.exited
	}
}

// Freeze suspends the process. Its sockets stay open.
func (m *Member) Freeze() { require.NoError(m.cluster.t, m.process.Signal(syscall.SIGSTOP)) }

func (m *Member) cleanUp() {
	m.Kill()
	if log, err := os.ReadFile(filepath.Join(m.dir, "log")); err == nil && m.cluster.t.Failed() {
		m.cluster.t.Logf("the end of %s's log:\n%s", m.Name, log[max(len(log)-800, 0):])
	}
}
