package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/internal/dev/gen"
)

// onOwnHost reports whether the test has a network and a /var/lib of its own, in
// which it may use a distribution's ports and paths. If not, it runs the test
// again where it has.
func onOwnHost(t *testing.T) bool {
	const marker = "RAFTGUARD_OWN_HOST"
	if os.Getenv(marker) != "" {
		return true
	}
	const setUp = "ip link set lo up && mount -t tmpfs none /var/lib"
	if out, err := exec.Command("unshare", "--net", "--mount", "sh", "-c", setUp).CombinedOutput(); err != nil {
		t.Skipf("it needs root, unshare and ip: %v: %s", err, out)
	}
	// There is no network in there to fetch modules with.
	harness.Binary(t, harness.Latest)
	newUserShell(t, harness.Latest)

	cmd := exec.Command("unshare", "--net", "--mount", "sh", "-c", setUp+` && exec "$0" -test.run "^$1\$"`, os.Args[0], t.Name())
	cmd.Env = append(os.Environ(), marker+"=1")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return false
}

// The members are laid out as k3s lays them out: gRPC and HTTP on two ports, and
// an authority of its own for the peers.
func TestThePlatformFlagAsksThisHostsMember(t *testing.T) {
	t.Parallel()
	if !onOwnHost(t) {
		return
	}
	client := harness.NewCertificate(t, "")
	peer := harness.NewCertificate(t, "")
	c := harness.Start(t, harness.Config{
		Binary: harness.Binary(t, harness.Latest), Voters: 3, Certificate: client, PeerTLS: true, GRPCOnly: true,
		Settings: harness.Settings{"peer-transport-security": map[string]any{
			"cert-file": peer.CertFile, "key-file": peer.KeyFile, "trusted-ca-file": peer.CertFile, "client-cert-auth": true,
		}},
		Prepare: func(m *harness.Member) {
			if m.Name == "a" {
				m.ClientURL = "https://127.0.0.1:2379"
				m.PeerURL = "https://127.0.0.1:2380"
				m.HTTPURL = "https://127.0.0.1:2382"
			}
		},
	})
	shell := newUserShell(t, harness.Latest)
	const dir = "/var/lib/rancher/k3s/server/tls/etcd"

	code, out := shell.run(t, "raftguard status --platform k3s")
	assert.Equal(t, 2, code)
	assert.Contains(t, out, "open "+dir+"/server-ca.crt")

	require.NoError(t, os.MkdirAll(dir, 0o700))
	for name, file := range map[string]string{
		"server-ca.crt": client.CertFile, "client.crt": client.CertFile, "client.key": client.KeyFile,
		"peer-ca.crt": peer.CertFile, "peer-server-client.crt": peer.CertFile, "peer-server-client.key": peer.KeyFile,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), gen.Must(os.ReadFile(file)), 0o600))
	}
	code, out = shell.run(t, "raftguard check stop b --platform k3s --wait 30s")
	assert.Equal(t, 0, code, out)

	// The command that a finding prints gets in too.
	c.Member("c").Kill()
	code, out = shell.run(t, `eval "$(raftguard status --platform k3s | grep 'member remove')"`)
	assert.Equal(t, 0, code, out)
	assert.Contains(t, out, "removed from cluster")

	// A survivor that restarts without quorum answers only at its peer URL.
	c.Member("b").Kill()
	c.Member("a").Kill()
	c.Member("a").Start()
	c.Eventually("the survivor is seen", func(context.Context) error {
		if code, out = shell.run(t, "raftguard status --platform k3s"); code != 1 {
			return errors.New(out)
		}
		return nil
	})
	assert.Contains(t, out, "quorum lost: 1 of 2 voters up")
}
