package main

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
		{"promote a learner that is cut off", 1, "is not known to be up", func(ctx context.Context, c *harness.Cluster) error {
			learner := c.Add(membership.Learner)
			c.CatchUp(learner)
			c.Members[0].CutOff()
			learner.CutOff()
			_, err := c.Client(c.Members[0]).MemberPromote(ctx, uint64(learner.ID))
			return err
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
			c := harness.Start(t, harness.Config{Binary: binary, Voters: fatal.voters, Relayed: fatal.voters == 1})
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
			require.ErrorContains(t, err, fatal.refusal)
			assert.True(t, writable)
		})
	}
}

func TestSafeChangesPassOnTheLeaderOnly(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Config{Binary: guarded(t), Voters: 2})
	a, b := c.Members[0], c.Members[1]
	learner := c.Add(membership.Learner)
	c.CatchUp(learner)

	_, err := c.Client(b).MemberPromote(t.Context(), uint64(learner.ID))
	require.ErrorContains(t, err, "send membership requests to the leader, a ("+a.ID.String()+")")
	_, err = c.Client(a).MemberPromote(t.Context(), uint64(learner.ID))
	require.NoError(t, err)
	assert.True(t, c.Writable(learner))
}

// Of five voters one is frozen. Removing any one of three others is safe, and
// removing all three is not.
func TestRequestsQueue(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Config{Binary: guarded(t), Voters: 5})
	c.AgeLinks()
	c.Members[4].Freeze()
	client := c.Client(c.Members[0])

	var wg sync.WaitGroup
	for _, m := range c.Members[1:4] {
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := client.MemberRemove(ctx, uint64(m.ID))
			t.Log(m.Name, err)
		})
	}
	wg.Wait()
	require.True(t, c.Writable(c.Members[0]))
	list, err := client.MemberList(t.Context())
	require.NoError(t, err)
	assert.Contains(t, []int{3, 4}, len(list.Members), "some were removed, and not all three")
}
