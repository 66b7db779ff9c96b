package e2e

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/internal/gen"
	"github.com/raftguard/raftguard/membership"
)

// Two of five are up. The advice is followed to the letter: first the revival,
// then the last resort.
func TestTheWayBack(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Config{Binary: harness.Binary(t, harness.Latest), Voters: 5})
	a, b, lost := c.Members[0], c.Members[1], c.Members[2:]
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	status := "status --endpoints " + b.ClientURL
	kill := func(members ...*harness.Member) {
		for _, m := range members {
			m.Kill()
		}
	}

	kill(lost...)
	expect(t, c, status, 1, "quorum lost: 2 of 5", "no leader", "bring back at least 1 of")
	lost[0].Start()
	require.True(t, c.Writable(a), "one more is enough")

	gen.Must(c.Client(a).Put(ctx, "precious", "acknowledged"))
	kill(lost...)
	advice := expect(t, c, status, 1, "quorum lost: 2 of 5", "no leader", "force a new cluster from ")
	source := a
	if !strings.Contains(advice, "force a new cluster from a (") {
		require.Contains(t, advice, "force a new cluster from b (")
		source = b
	}

	kill(a, b)
	require.NoError(t, os.CopyFS(t.TempDir(), os.DirFS(source.DataDir())))
	source.Settings["force-new-cluster"] = true
	source.Start()
	require.True(t, c.Writable(source))
	source.Kill()
	delete(source.Settings, "force-new-cluster")
	source.Start()

	if source == b { // new members are added through the first
		c.Members[0], c.Members[1] = b, a
	}
	expect(t, c, "status --endpoints "+source.ClientURL, 0, "quorum held: 1 of 1 voter up")
	learner := c.Add(membership.Learner)
	c.CatchUp(learner)
	expect(t, c, "check promote "+learner.Name+" --endpoints "+source.ClientURL, 0, "allowed")
	gen.Must(c.Client(source).MemberPromote(ctx, uint64(learner.ID)))
	require.True(t, c.Writable(learner))
	assert.Len(t, gen.Must(c.Client(learner).Get(ctx, "precious")).Kvs, 1)
}
