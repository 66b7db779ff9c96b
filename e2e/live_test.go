package e2e

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/membership"
)

// expect runs the command until it gives the exit code and the phrases: the
// cluster may need an election first.
func expect(t *testing.T, c *harness.Cluster, line string, code int, phrases ...string) (out string) {
	t.Helper()
	c.Eventually(line, func(context.Context) error {
		var got int
		got, out = raftguard(t, "", strings.Fields(line)...)
		for _, phrase := range phrases {
			if !strings.Contains(out, phrase) {
				return errors.New("no " + phrase + " in: " + out)
			}
		}
		if got != code {
			return errors.New("another exit code: " + out)
		}
		return nil
	})
	return out
}

func TestLiveThroughAnOutage(t *testing.T) {
	eachRelease(t, func(t *testing.T, release, binary string) {
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 3})
		a := c.Members[0]
		from := " --endpoints " + a.ClientURL
		expect(t, c, "status"+from, 0, "quorum held: 3 of 3 voters up")

		c.Members[2].Freeze()
		expect(t, c, "check remove b"+from+","+c.Members[2].ClientURL, 1, "would stop all writes", "etcd "+release)

		c.Members[1].Kill()
		expect(t, c, "status"+from, 1, "quorum lost: 1 of 3 voters up", "no leader", "force a new cluster from a (")

		// Restarted without quorum, it serves no client. Its peer URL still answers.
		a.Kill()
		a.Start()
		c.Eventually("/members", func(context.Context) error {
			resp, err := http.Get(a.PeerURL + "/members")
			if err != nil {
				return err
			}
			members, err := io.ReadAll(resp.Body)
			code, out := raftguard(t, string(members), "status", "--up", "a", "--down", "b,c")
			if code != 1 || !strings.Contains(out, "force a new cluster from a (") {
				err = errors.New(out) // it may still be replaying its log
			}
			return errors.Join(err, resp.Body.Close())
		})
		expect(t, c, "status"+from, 2, "timed out", "curl -sS 'http://127.0.0.1:2380/members' | raftguard status")
	})
}

// A learner that is cut off runs, names the leader and has its index.
func TestLiveWithALearnerCutOff(t *testing.T) {
	eachRelease(t, func(t *testing.T, _, binary string) {
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 1, Relayed: true})
		a, learner := c.Members[0], c.Add(membership.Learner)
		c.CatchUp(learner)
		check := "check promote b --endpoints " + a.ClientURL
		expect(t, c, check, 0, "allowed")

		a.CutOff()
		learner.CutOff()
		expect(t, c, check, 3, "it may be cut off")
		assert.EqualValues(t, a.ID, c.AwaitStatus(learner).Leader)
	})
}

func TestLiveWithMutualTLSAndLogin(t *testing.T) {
	eachRelease(t, func(t *testing.T, _, binary string) {
		certificate := harness.NewCertificate(t, "")
		cert, key := certificate.CertFile, certificate.KeyFile
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 3, Certificate: certificate, Settings: harness.Settings{"bcrypt-cost": 4}})
		status := "status --endpoints " + c.Members[0].ClientURL
		expect(t, c, status, 2, "certificate")
		expect(t, c, status+" --cacert "+cert, 2, "certificate")
		status += " --cacert " + cert + " --cert " + cert + " --key " + key
		expect(t, c, status, 0, "3 of 3 voters up")

		c.EnableAuth("open-sesame")
		assert.NotContains(t, expect(t, c, status+" --user root:open-sesame", 0, "3 of 3 voters up"), "open-sesame")
		assert.NotContains(t, expect(t, c, status+" --user root:open-barley", 2, "login failed"), "open-barley")

		// Without a login some releases answer and some do not, but nobody is down.
		_, out := raftguard(t, "", strings.Fields(status)...)
		assert.NotContains(t, out, "down")
		assert.Regexp(t, "3 of 3 voters up|authentication is needed", out)
	})
}

// The command that is printed for a cluster with no gateway must work as it stands.
func TestLiveWithTheGatewayOff(t *testing.T) {
	eachRelease(t, func(t *testing.T, _, binary string) {
		etcdctl := filepath.Dir(harness.Binary(t, "3.4.3"))
		command := filepath.Dir(harness.Build(t, "raftguard", filepath.Join(harness.Root(), "cmd", "raftguard")))
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 1, Settings: harness.Settings{"enable-grpc-gateway": false}})
		out := expect(t, c, "status --endpoints "+c.Members[0].ClientURL, 2, "no JSON gateway")

		shell := exec.Command("/bin/sh", "-c", regexp.MustCompile(`\{ etcdctl.*`).FindString(out))
		shell.Env = []string{"PATH=" + etcdctl + ":" + command}
		piped, err := shell.CombinedOutput()
		require.NoError(t, err, "%s", piped)
		assert.Contains(t, string(piped), "quorum held: 1 of 1 voter up")
	})
}

func TestLiveWait(t *testing.T) {
	eachRelease(t, func(t *testing.T, _, binary string) {
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 1})
		learner := c.Add(membership.Learner)
		check := []string{"check", "promote", learner.ID.String(), "--endpoints", c.Members[0].ClientURL, "--wait"}
		code, out := raftguard(t, "", append(check, "1s")...)
		require.Equal(t, 1, code)
		require.Contains(t, out, "has never started")

		done := make(chan int)
		go func() {
			code, _ := raftguard(t, "", append(check, "1m")...)
			done <- code
		}()
		time.Sleep(time.Second)
		learner.Start()
		assert.Equal(t, 0, <-done)
	})
}
