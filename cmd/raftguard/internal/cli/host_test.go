package cli_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/raftguard/raftguard/membershiptest"
)

// The authority is missing, so these end before any connection is made.
func TestFlagsWinOverTheHostAndAMissingFileIsNamed(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing.crt")
	code, _, stderr := call{env: map[string]string{"ETCDCTL_CERT": "mine.crt"}}.run("status", "--platform", "rke2", "--cacert", missing)
	assert.Equal(t, 2, code)
	assert.Contains(t, stderr, "--endpoints=https://127.0.0.1:2379,https://127.0.0.1:2382,https://127.0.0.1:2380")
	assert.Contains(t, stderr, "--cert=mine.crt --key='' --peer-cacert=/var/lib/rancher/rke2/server/tls/etcd/peer-ca.crt")
	assert.Contains(t, stderr, "raftguard: --cacert: open "+missing)
}

func TestOnlySomePlatformsHaveAMemberOnTheHost(t *testing.T) {
	for _, platform := range []string{"", "etcd", "talos"} {
		code, _, stderr := call{}.run("status", "--platform", platform, "--cacert", filepath.Join(t.TempDir(), "missing.crt"))
		assert.Equal(t, 2, code)
		assert.Contains(t, stderr, "there is no input")
	}
}

func TestTheCertificatesShowThePlatform(t *testing.T) {
	stdin := snapshot(membershiptest.Sketch("leader learner:up"))
	_, stdout, _ := call{stdin: stdin, env: map[string]string{"ETCDCTL_CACERT": "/var/lib/rancher/k3s/server/tls/etcd/server-ca.crt"}}.run("status")
	assert.Contains(t, stdout, "k3s promotes it by itself")
}

func TestUnsupportedVariablesAreNamed(t *testing.T) {
	code, _, stderr := call{env: map[string]string{"ETCDCTL_DISCOVERY_SRV": "example.com"}}.run("status")
	assert.Equal(t, 2, code)
	assert.Contains(t, stderr, "ETCDCTL_DISCOVERY_SRV is not supported")

	url, _ := catchingUp(t, 1)
	_, _, stderr = call{env: map[string]string{"ETCDCTL_AUTH_JWT_TOKEN": "sesame"}}.run("status", "--endpoints", url)
	assert.Contains(t, stderr, "ETCDCTL_AUTH_JWT_TOKEN is not supported")
	assert.NotContains(t, stderr, "sesame")
}
