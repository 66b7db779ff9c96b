package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/etcdlive"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

// A fleet is real processes, and what is wanted of them.
type fleet struct {
	*harness.Cluster
	id       uint64
	binary   string                     // the release that is wanted
	peerURLs map[*harness.Member]string // the addresses that are wanted, where they differ
	// A member stays in running until it is stopped, as a machine would, even if
	// its process has exited.
	running map[membership.ID]*harness.Member
	broken  membership.ID // a member whose disk has failed
	done    map[plan.Action]int
}

func (f *fleet) Do(step plan.Step) error {
	f.done[step.Action]++
	if step.Action == plan.Stop {
		f.running[step.Member].Kill()
		delete(f.running, step.Member)
		return nil
	}
	if step.Member == f.broken {
		return errors.New("its disk has failed")
	}

	m := f.Member(step.Name)
	if step.Action == plan.Restart {
		m.Stop()
	}
	if step.EmptyData {
		// This is the line that would destroy a voter, if the step did not tell
		// a first start from a later one.
		if err := os.RemoveAll(m.DataDir()); err != nil {
			return err
		}
		m.Settings["initial-cluster"] = step.InitialCluster
		m.Settings["initial-cluster-state"] = "existing"
	}
	if !m.Running() {
		m.ID = step.Member
		m.Binary = f.binary
		m.PeerURL = step.PeerURLs[0]
		f.running[m.ID] = m
		m.Start()
	}
	return nil
}

func (f *fleet) Options() plan.Options {
	var o plan.Options
	for id, m := range f.running {
		o.Running = append(o.Running, id)
		movePending := f.peerURLs[m] != "" && f.peerURLs[m] != m.PeerURL
		if m.Binary == f.binary && !movePending {
			o.Restarted = append(o.Restarted, id)
		}
	}
	return o
}

// having returns the goal whose voters are exactly the given machines.
func having(members ...*harness.Member) plan.Goal {
	goal := plan.Goal{Voters: len(members)}
	for _, m := range members {
		goal.Add = append(goal.Add, plan.Newcomer{Name: m.Name, PeerURLs: []string{m.PeerURL}})
	}
	return goal
}

func newObserver(t *testing.T, endpoints []string) *etcdlive.Observer {
	observer, err := etcdlive.New(etcdlive.Config{Endpoints: endpoints})
	require.NoError(t, err)
	return observer
}

// lifetimes are how long each controller lives, in turn. The short ones end in
// an observation or in a request. Only the last is long enough to evict.
var lifetimes = []time.Duration{
	20 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 300 * time.Millisecond,
	700 * time.Millisecond, 1500 * time.Millisecond, 12 * time.Second,
}

// reach runs one controller after another, each from nothing, until the goal is
// reached. It returns how many were killed.
func (f *fleet) reach(t *testing.T, goal plan.Goal, grace time.Duration) (killed int) {
	deadline := time.Now().Add(4 * time.Minute)
	for ; ; killed++ {
		o := orders{Endpoints: f.ClientURLs(), ClusterID: f.id, Goal: goal, Grace: grace}
		if runProcess(t, o, f, lifetimes[killed%len(lifetimes)]) {
			return killed
		}
		require.True(t, time.Now().Before(deadline), "the goal is not reached")
		f.expireLock(t)
	}
}

// expireLock stands for the wait until a dead controller's lease has run out. Without
// it, no controller with a short life would get as far as a step.
func (f *fleet) expireLock(t *testing.T) {
	client, err := connect(f.ClientURLs())
	require.NoError(t, err)
	defer func() { _ = client.Close() }()
	f.Eventually("the lock is free", func(ctx context.Context) error {
		_, err := client.Delete(ctx, lockName+"/", clientv3.WithPrefix())
		return err
	})
}

func TestLifeOfACluster(t *testing.T) {
	t.Parallel()
	older := harness.Binary(t, "3.6.17")
	newer := harness.Binary(t, harness.Latest)
	cluster := harness.Start(t, harness.Config{Binary: older, Voters: 1})
	for range 4 {
		cluster.NewMember()
	}
	all := cluster.Members
	all[0].Binary = older
	f := &fleet{
		Cluster:  cluster,
		id:       clusterID(cluster),
		binary:   older,
		peerURLs: map[*harness.Member]string{},
		running:  map[membership.ID]*harness.Member{all[0].ID: all[0]},
		done:     map[plan.Action]int{},
	}
	w := startWriter(t, cluster.ClientURLs())

	// stage reaches a goal, and returns the cluster once all its voters are up.
	stage := func(name string, goal plan.Goal, grace time.Duration) (membership.Cluster, map[membership.ID]string) {
		start := time.Now()
		killed := f.reach(t, goal, grace)
		seen, err := newObserver(t, f.ClientURLs()).Observe(t.Context())
		require.NoError(t, err)
		require.Equal(t, membership.Counts{Voters: goal.Voters, StartedVoters: goal.Voters}, seen.Cluster.Counts(), name)
		require.Len(t, f.running, goal.Voters, name)
		w.awaitWrite(t)
		t.Logf("STAGE %s: %v, %d controllers killed, longest gap %v", name, time.Since(start).Round(time.Second), killed, w.takeLongestGap())
		return seen.Cluster, seen.Versions
	}
	const patient = time.Hour

	stage("1 to 3", having(all[:3]...), patient)
	stage("3 to 5", having(all...), patient)

	f.binary = newer
	_, versions := stage("upgrade", plan.Goal{Voters: 5, Restart: f.Options().Running}, patient)
	for _, m := range all {
		assert.Equal(t, harness.Latest, versions[m.ID], m.Name)
	}
	assert.Equal(t, 5, f.done[plan.Restart], "each member restarts once")

	// The leader moves, since that takes the most steps.
	mover := all[1]
	cluster.Lead(mover)
	f.peerURLs[mover] = harness.FreeURL(t, false)
	address := plan.Address{ID: mover.ID, PeerURLs: []string{f.peerURLs[mover]}}
	c, _ := stage("new address", plan.Goal{Voters: 5, Update: []plan.Address{address}}, patient)
	moved, _ := c.Member(mover.ID)
	assert.Equal(t, address.PeerURLs, moved.PeerURLs)
	assert.Equal(t, address.PeerURLs[0], mover.PeerURL)

	leader, _ := c.Leader()
	victim := all[slices.IndexFunc(all, func(m *harness.Member) bool { return m.ID != leader })]
	f.broken = victim.ID
	victim.Kill()
	c, _ = stage("eviction", having(all...), 4*time.Second)
	_, stillListed := c.Member(f.broken)
	assert.False(t, stillListed)
	assert.True(t, victim.Running(), "its machine is a new member")

	c, _ = stage("5 to 3", plan.Goal{Voters: 3}, patient)

	keys := w.stop()
	t.Logf("STAGE end: %d writes were acknowledged", len(keys))
	for _, m := range c.Members() {
		stored, err := cluster.Client(f.running[m.ID]).Get(t.Context(), "key/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
		require.NoError(t, err)
		have := map[string]bool{}
		for _, kv := range stored.Kvs {
			have[string(kv.Key)] = true
		}
		lost := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return have[key] })
		assert.Empty(t, lost, "writes that %v lacks", m)
	}
}
