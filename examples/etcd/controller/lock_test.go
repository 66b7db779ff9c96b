package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

func TestTheControllerActsOnlyUnderTheLock(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Config{Binary: harness.Binary(t, harness.Latest), Voters: 3})
	cluster.AgeLinks()
	client := cluster.Client(cluster.Members[0])
	victim := cluster.Member("c").ID
	runFor := func(d time.Duration, id uint64) error {
		e, err := newEtcd(cluster.ClientURLs()[:2], id, &byHand{})
		require.NoError(t, err)
		c := controller{cluster: e, release: e, goal: plan.Goal{Remove: []membership.ID{victim}}, logf: t.Logf}
		ctx, cancel := context.WithTimeout(t.Context(), d)
		defer cancel()
		return c.run(ctx, e.lock)
	}
	members := func() int {
		list, err := client.MemberList(t.Context())
		require.NoError(t, err)
		return len(list.Members)
	}

	require.ErrorContains(t, runFor(time.Second, clusterID(cluster)+1), "the cluster's ID is")

	// A shell holds the lock until a file appears.
	release := filepath.Join(t.TempDir(), "release")
	shell := exec.CommandContext(t.Context(), harness.Etcdctl(t, harness.Latest),
		"--endpoints", cluster.Members[0].ClientURL, "lock", lockName, "--", "/bin/sh", "-c", `echo held; until [ -e "$0" ]; do sleep 0.1; done`, release)
	shell.Env = []string{"PATH=/usr/bin:/bin"}
	output, err := shell.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, shell.Start())
	t.Cleanup(func() { _ = os.WriteFile(release, nil, 0o600) }) // if the test fails first
	_, err = output.Read(make([]byte, 16))
	require.NoError(t, err)
	require.ErrorIs(t, runFor(2*time.Second, clusterID(cluster)), concurrency.ErrLocked)
	assert.Equal(t, 3, members())
	require.NoError(t, os.WriteFile(release, nil, 0o600))
	require.NoError(t, shell.Wait())

	// The lock is lost between the question and the step.
	e, err := newEtcd(cluster.ClientURLs(), clusterID(cluster), &byHand{})
	require.NoError(t, err)
	require.NoError(t, e.lock.take())
	_, err = e.Observe()
	require.NoError(t, err)
	_, err = client.Delete(t.Context(), lockName+"/", clientv3.WithPrefix())
	require.NoError(t, err)
	require.ErrorIs(t, e.Do(plan.Step{Action: plan.Remove, Member: victim}), errLockLost)
	assert.Equal(t, 3, members())
	e.lock.release()

	require.NoError(t, runFor(time.Minute, clusterID(cluster)))
	assert.Equal(t, 2, members())
	left, err := client.Get(t.Context(), lockName+"/", clientv3.WithPrefix())
	require.NoError(t, err)
	assert.Zero(t, left.Count, "the lock is released")
}

// A member that lags still has the key of a lock that the others know to be lost.
func TestAMemberThatLagsConfirmsNoLock(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Config{Binary: harness.Binary(t, harness.Latest), Voters: 3, Relayed: true})
	a := cluster.Member("a")
	b := cluster.Member("b")
	cluster.Lead(a)
	held := &lock{endpoints: []string{b.ClientURL}, clusterID: clusterID(cluster)}
	defer held.release()
	cluster.Eventually("the lock is taken", func(context.Context) error { return held.take() })

	cluster.SetAllLinks(b, harness.Hung)
	cluster.Eventually("the lock is deleted", func(ctx context.Context) error {
		_, err := cluster.Client(a).Delete(ctx, lockName+"/", clientv3.WithPrefix())
		return err
	})
	require.Error(t, held.confirm())

	cluster.SetAllLinks(b, harness.Whole)
	require.True(t, cluster.Writable(b))
	require.ErrorIs(t, held.confirm(), errLockLost)
}

func clusterID(c *harness.Cluster) uint64 { return c.AwaitStatus(c.Members[0]).Header.ClusterId }
