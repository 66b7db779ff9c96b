package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
	"github.com/raftguard/raftguard/promote"
)

// To be killed, a controller needs a process of its own. So the test binary runs
// itself again, with orders in this variable. The machines stay in the test's
// process, and the controller calls them over its standard output and input.
const ordersVariable = "CONTROLLER_TEST_ORDERS"

// orders are all that a controller is told when it starts.
type orders struct {
	Endpoints []string
	ClusterID uint64
	Goal      plan.Goal
	Grace     time.Duration
}

// A machineCall asks for the machines' state, after they have taken the step if there is one.
type machineCall struct {
	Action         plan.Action   `json:",omitempty"`
	Member         membership.ID `json:",omitempty"`
	Name           string
	PeerURLs       []string
	EmptyData      bool
	InitialCluster string
}

type machineReply struct {
	Running   []membership.ID
	Restarted []membership.ID
	Error     string
}

func TestMain(m *testing.M) {
	text := os.Getenv(ordersVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	if err := followOrders(text); err != nil {
		log.Fatal(err)
	}
}

// followOrders is the main function of a controller's process.
func followOrders(text string) error {
	var o orders
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		return err
	}
	e, err := newEtcd(o.Endpoints, o.ClusterID, remoteMachines{calls: json.NewEncoder(os.Stdout), replies: json.NewDecoder(os.Stdin)})
	if err != nil {
		return err
	}
	c := controller{
		cluster: e,
		release: e,
		tracker: promote.Tracker{Settle: 400 * time.Millisecond, Grace: o.Grace},
		goal:    o.Goal,
		logf:    log.Printf,
	}
	return c.run(context.Background(), e.lock)
}

// remoteMachines are the test's machines, as a controller's process reaches them.
type remoteMachines struct {
	calls   *json.Encoder
	replies *json.Decoder
}

func (r remoteMachines) call(call machineCall) machineReply {
	var reply machineReply
	if err := errors.Join(r.calls.Encode(call), r.replies.Decode(&reply)); err != nil {
		log.Fatal("the test has gone: ", err)
	}
	return reply
}

func (r remoteMachines) Options() plan.Options {
	reply := r.call(machineCall{})
	return plan.Options{Running: reply.Running, Restarted: reply.Restarted}
}

func (r remoteMachines) Do(step plan.Step) error {
	reply := r.call(machineCall{
		Action: step.Action, Member: step.Member, Name: step.Name,
		PeerURLs: step.PeerURLs, EmptyData: step.EmptyData, InitialCluster: step.InitialCluster,
	})
	if reply.Error != "" {
		return errors.New(reply.Error)
	}
	return nil
}

// runProcess runs a controller, and sends it SIGKILL when its lifetime is over.
// It reports whether the goal was reached first.
func runProcess(t *testing.T, o orders, m machines, lifetime time.Duration) bool {
	text, err := json.Marshal(o)
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	var said strings.Builder
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = []string{ordersVariable + "=" + string(text)}
	cmd.Stderr = &said
	calls, err := cmd.StdoutPipe()
	require.NoError(t, err)
	replies, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	killer := time.AfterFunc(lifetime, func() { _ = cmd.Process.Kill() }) // it may have exited
	defer killer.Stop()

	serveMachines(m, json.NewDecoder(calls), json.NewEncoder(replies))
	err = cmd.Wait()
	if said.Len() > 0 {
		t.Log(said.String())
	}
	if !cmd.ProcessState.Exited() {
		return false
	}
	require.NoError(t, err)
	return true
}

// serveMachines answers a controller's calls until it has gone.
func serveMachines(m machines, calls *json.Decoder, replies *json.Encoder) {
	for {
		var call machineCall
		if calls.Decode(&call) != nil {
			return
		}
		var reply machineReply
		if call.Action != "" {
			err := m.Do(plan.Step{
				Action: call.Action, Member: call.Member, Name: call.Name,
				PeerURLs: call.PeerURLs, EmptyData: call.EmptyData, InitialCluster: call.InitialCluster,
			})
			if err != nil {
				reply.Error = err.Error()
			}
		}
		reply.Running = m.Options().Running
		reply.Restarted = m.Options().Restarted
		_ = replies.Encode(reply) // it may have been killed during the step
	}
}
