package main

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/membership"
)

func guarded(t *testing.T) string { return harness.Build(t, "guarded", ".") }

func TestFatalChanges(t *testing.T) {
	t.Parallel()
	for _, fatal := range []struct {
		name    string
		voters  int
		refusal string
		request func(context.Context, *harness.Cluster) error
	}{
		{"promote a dead learner", 1, "is down", func(ctx context.Context, c *harness.Cluster) error {
			learner := c.Add(membership.Learner)
			c.CatchUp(learner)
			learner.Kill()
			_, err := c.Client(c.Members[0]).MemberPromote(ctx, uint64(learner.ID))
			return err
		}},
		{"promote a learner that is cut off", 1, "is stuck", func(ctx context.Context, c *harness.Cluster) error {
			learner := c.Add(membership.Learner)
			c.CatchUp(learner)
			c.Members[0].CutOff()
			learner.CutOff()
			_, err := c.Client(c.Members[0]).MemberPromote(ctx, uint64(learner.ID))
			return err
		}},
		{"remove a live voter while another's replies are lost", 3, "is stuck", func(ctx context.Context, c *harness.Cluster) error {
			c.AgeLinks()
			c.SetLink(c.Member("b"), c.Member("a"), harness.Hung)
			return c.Make(ctx, harness.Change{Verb: harness.Remove, Member: "c"}, c.Member("a"))
		}},
		{"add a second voter that never starts", 1, "add a learner instead", func(ctx context.Context, c *harness.Cluster) error {
			_, err := c.Client(c.Members[0]).MemberAdd(ctx, []string{c.NewMember().PeerURL})
			return err
		}},
		{"remove a live voter while another is frozen", 3, "bring back c (", func(ctx context.Context, c *harness.Cluster) error {
			c.AgeLinks()
			c.Members[2].Freeze()
			_, err := c.Client(c.Members[0]).MemberRemove(ctx, uint64(c.Members[1].ID))
			return err
		}},
	} {
		run := func(t *testing.T, binary string) (writable bool, err error) {
			c := harness.Start(t, harness.Config{Binary: binary, Voters: fatal.voters, Relayed: true})
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			err = fatal.request(ctx, c)
			return c.Writable(c.Members[0]), err
		}
		t.Run(fatal.name+"/plain", func(t *testing.T) {
			t.Parallel()
			writable, err := run(t, harness.Binary(t, harness.Latest))
			require.NoError(t, err)
			assert.False(t, writable)
		})
		t.Run(fatal.name+"/guarded", func(t *testing.T) {
			t.Parallel()
			writable, err := run(t, guarded(t))
			t.Log(err)
			require.ErrorContains(t, err, "raftguard: ")
			assert.Equal(t, codes.FailedPrecondition, status.Code(err))
			require.ErrorContains(t, err, fatal.refusal)
			assert.True(t, writable)
		})
	}
}

func dial(t *testing.T, config clientv3.Config) *clientv3.Client {
	config.Logger = zap.NewNop()
	client, err := clientv3.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// The client takes the endpoints in turn, so most requests reach a follower.
func TestAnOrdinaryClient(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Config{
		Binary: guarded(t), Voters: 3, Env: []string{"GUARD_LOGIN=root:open-sesame"},
	})
	learner := c.Add(membership.Learner)
	c.CatchUp(learner)
	_, err := c.Client(c.Member("b")).MemberPromote(t.Context(), uint64(learner.ID))
	require.NoError(t, err)
	c.Eventually("every member is connected for long enough", func(ctx context.Context) error {
		resp, err := c.Client(c.Member("b")).MemberAddAsLearner(ctx, []string{harness.FreeURL(t, false)})
		if err == nil {
			_, err = c.Client(c.Member("b")).MemberRemove(ctx, resp.Member.ID)
		}
		return err
	})

	c.EnableAuth("open-sesame")
	client := dial(t, clientv3.Config{Endpoints: c.ClientURLs(), Username: "root", Password: "open-sesame"})
	for range 10 {
		added, err := client.MemberAddAsLearner(t.Context(), []string{harness.FreeURL(t, false)})
		require.NoError(t, err)
		_, err = client.MemberPromote(t.Context(), added.Member.ID)
		require.ErrorIs(t, err, rpctypes.ErrMemberLearnerNotReady)
		_, err = client.MemberRemove(t.Context(), added.Member.ID)
		require.NoError(t, err)
		_, err = client.MemberRemove(t.Context(), added.Member.ID)
		require.ErrorIs(t, err, rpctypes.ErrMemberNotFound)
		_, err = client.MemberAddAsLearner(t.Context(), []string{learner.PeerURL})
		require.ErrorIs(t, err, rpctypes.ErrPeerURLExist)
	}
	_, err = dial(t, clientv3.Config{Endpoints: c.ClientURLs()}).MemberRemove(t.Context(), uint64(learner.ID))
	assert.ErrorIs(t, err, rpctypes.ErrPermissionDenied)
}

// Of five voters one is frozen. Removing any one of three others is safe, and
// removing all three is not.
func TestRequestsQueue(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Config{Binary: guarded(t), Voters: 5})
	c.AgeLinks()
	c.Members[4].Freeze()

	var wg sync.WaitGroup
	for i, m := range c.Members[1:4] {
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := c.Client(c.Members[i%2]).MemberRemove(ctx, uint64(m.ID))
			t.Log(m.Name, err)
		})
	}
	wg.Wait()
	require.True(t, c.Writable(c.Members[0]))
	list, err := c.Client(c.Members[0]).MemberList(t.Context())
	require.NoError(t, err)
	assert.Contains(t, []int{3, 4}, len(list.Members), "some were removed, and not all three")
}
