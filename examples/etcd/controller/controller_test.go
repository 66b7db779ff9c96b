package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/examples/etcd/observe"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

// fleet is real processes. A member stays in running until it is stopped, as a
// machine would, even if its process has exited.
type fleet struct {
	*harness.Cluster
	running map[membership.ID]*harness.Member
}

func (f fleet) Start(id membership.ID, name, initialCluster string) {
	m := f.Members[name[0]-'a']
	m.ID, m.Settings["initial-cluster"], f.running[id] = id, initialCluster, m
	m.Start()
}

func (f fleet) Stop(id membership.ID) {
	f.running[id].Kill()
	delete(f.running, id)
}

func (f fleet) Running() []membership.ID { return slices.Collect(maps.Keys(f.running)) }

func TestLifeOfACluster(t *testing.T) {
	t.Parallel()
	t.Run("one controller", func(t *testing.T) {
		t.Parallel()
		life(t, controller.run)
	})
	// Each life of the controller ends after a set time, wherever it then is: in
	// an observation, in a request, or after one step.
	t.Run("restarted all the time", func(t *testing.T) {
		t.Parallel()
		life(t, func(c controller, ctx context.Context) error {
			for n := 0; ctx.Err() == nil; n++ {
				lifetime := []time.Duration{20 * time.Second, 15 * time.Millisecond, 60 * time.Millisecond}[n%3]
				short, cancel := context.WithTimeout(ctx, lifetime)
				step, _ := controller{c.endpoints, c.goal, c.machines, c.logf}.step(short)
				if cancel(); step.Action == plan.Done {
					return nil
				}
				time.Sleep(100 * time.Millisecond)
			}
			return ctx.Err()
		})
	})
}

func life(t *testing.T, drive func(controller, context.Context) error) {
	cluster := harness.Start(t, harness.Config{Binary: harness.Binary(t, harness.Latest), Voters: 1})
	a, b, c, d, e := cluster.Members[0], cluster.NewMember(), cluster.NewMember(), cluster.NewMember(), cluster.NewMember()
	f := fleet{cluster, map[membership.ID]*harness.Member{a.ID: a}}
	var endpoints []string
	for _, m := range cluster.Members {
		endpoints = append(endpoints, m.ClientURL)
	}
	w := startWriter(t, endpoints)

	// reach drives the cluster until the given members are its voters.
	reach := func(voters ...*harness.Member) {
		var goal plan.Goal
		for _, m := range cluster.Members {
			if wanted := slices.Contains(voters, m); wanted && m.ID == 0 {
				goal.Add = append(goal.Add, plan.Newcomer{Name: m.Name, PeerURLs: []string{m.PeerURL}})
			} else if !wanted && f.running[m.ID] != nil {
				goal.Remove = append(goal.Remove, m.ID)
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		before := len(w.acknowledged())
		require.NoError(t, drive(controller{endpoints, goal, f, t.Logf}, ctx))

		seen, err := observe.Cluster(ctx, endpoints...)
		require.NoError(t, err)
		require.Equal(t, membership.Counts{Voters: len(voters), StartedVoters: len(voters)}, seen.Cluster.Counts())
		require.ElementsMatch(t, voters, slices.Collect(maps.Values(f.running)))
		require.Eventually(t, func() bool { return len(w.acknowledged()) > before }, time.Minute, 100*time.Millisecond, "writes go on")
	}

	reach(a, b, c)
	cluster.Lead(a)
	c.Kill()
	reach(a, b, d)
	cluster.Lead(a)
	reach(b, d, e)
	reach(e)

	keys := w.stop()
	stored, err := cluster.Client(e).Get(t.Context(), "key/", clientv3.WithPrefix())
	require.NoError(t, err)
	have := map[string]bool{}
	for _, kv := range stored.Kvs {
		have[string(kv.Key)] = true
	}
	t.Logf("%d writes were acknowledged", len(keys))
	assert.Empty(t, slices.DeleteFunc(keys, func(key string) bool { return have[key] }), "lost writes")
}

// A writer puts new keys until it is stopped.
type writer struct {
	mu     sync.Mutex
	keys   []string
	cancel func()
	wg     sync.WaitGroup
}

func startWriter(t *testing.T, endpoints []string) *writer {
	client, err := observe.Dial(endpoints...)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	w := &writer{cancel: cancel}
	w.wg.Go(func() {
		defer func() { _ = client.Close() }()
		for n := 0; ctx.Err() == nil; n++ {
			client.ActiveConnection().ResetConnectBackoff()
			putCtx, cancel := context.WithTimeout(ctx, time.Second)
			key := fmt.Sprint("key/", n)
			if _, err := client.Put(putCtx, key, ""); err == nil {
				w.mu.Lock()
				w.keys = append(w.keys, key)
				w.mu.Unlock()
			}
			cancel()
			time.Sleep(20 * time.Millisecond)
		}
	})
	t.Cleanup(w.wg.Wait)
	return w
}

func (w *writer) acknowledged() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.keys)
}

func (w *writer) stop() []string {
	w.cancel()
	w.wg.Wait()
	return w.acknowledged()
}

func TestAGoalThatMakesNoSenseEndsTheRun(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Config{Binary: harness.Binary(t, harness.Latest), Voters: 1})
	c := controller{[]string{cluster.Members[0].ClientURL}, plan.Goal{Remove: []membership.ID{7, 7}}, &byHand{}, t.Logf}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.ErrorContains(t, c.run(ctx), "can never be reached: invalid goal: it names 7 twice")
}
