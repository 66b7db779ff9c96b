package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/internal/dev/gen"
)

// onSecondHost links the test's own network, at 198.18.0.1, to one more, at
// 198.18.0.2. It returns a program that runs the binary there.
func onSecondHost(t *testing.T, binary string) string {
	out, err := exec.Command("sh", "-ec", `
		mount -t tmpfs none /run
		ip netns add second
		ip link add here up type veth peer name there netns second
		ip address add 198.18.0.1/24 dev here
		ip -n second address add 198.18.0.2/24 dev there
		ip -n second link set there up
		ip -n second link set lo up`).CombinedOutput()
	require.NoError(t, err, "%s", out)
	program := filepath.Join(t.TempDir(), "etcd")
	script := fmt.Sprintf("#!/bin/sh\nexec %q netns exec second %q \"$@\"\n", gen.Must(exec.LookPath("ip")), binary)
	require.NoError(t, os.WriteFile(program, []byte(script), 0o700))
	return program
}

func TestAMemberAtALoopbackPeerURLIsUpdatedFirst(t *testing.T) {
	t.Parallel()
	if !onOwnHost(t) {
		return
	}
	binary := harness.Binary(t, harness.Latest)
	elsewhere := onSecondHost(t, binary)
	c := harness.Start(t, harness.Config{Binary: binary, Voters: 1})
	fillLog(t, c)
	a := c.Member("a")
	b := c.NewMember()
	b.Binary = elsewhere
	b.ClientURL = "http://198.18.0.2:2379"
	b.PeerURL = "http://198.18.0.2:2380"

	// Without the update, the newcomer looks for the cluster on its own host.
	added := gen.Must(c.Client(a).MemberAddAsLearner(t.Context(), []string{b.PeerURL}))
	b.Settings["initial-cluster"] = "a=" + a.PeerURL + ",b=" + b.PeerURL
	b.Start()
	c.Eventually("the newcomer gives up", func(context.Context) error {
		if b.Running() {
			return errors.New("it runs")
		}
		return nil
	})
	shell := newUserShell(t, harness.Latest)
	_, out := shell.run(t, "raftguard status -f "+b.LogFile())
	assert.Contains(t, out, "cannot fetch cluster info")
	_, out = shell.run(t, "raftguard status --endpoints "+a.ClientURL)
	assert.Contains(t, out, "loopback-peer")
	gen.Must(c.Client(a).MemberRemove(t.Context(), added.Member.ID))
	require.NoError(t, os.RemoveAll(b.DataDir()))

	ask := "raftguard plan --endpoints " + a.ClientURL + " --add b=" + b.PeerURL
	code, out := shell.run(t, ask)
	require.Equal(t, 1, code, out)
	require.Contains(t, out, "add to the goal an update of a")

	o := newOperator(t, c, harness.Latest)
	o.moves["a"] = "http://198.18.0.1:2380"
	o.follow(o.shell(ask + " --update a=" + o.moves["a"]))
	o.requireVoters(c.Client(a), a, b)
}
