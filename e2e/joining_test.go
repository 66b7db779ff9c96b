package e2e

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/membership"
)

// Each test makes a member fail to join or to be reached, reads the logs as a user
// would, and then does what was printed.

// awaitAnswer returns the status of some logs, once it has the phrase.
func awaitAnswer(t *testing.T, c *harness.Cluster, phrase string, writers ...*harness.Member) (code int, out string) {
	return awaitMatch(t, c, regexp.MustCompile(regexp.QuoteMeta(phrase)), writers...)
}

func awaitMatch(t *testing.T, c *harness.Cluster, pattern *regexp.Regexp, writers ...*harness.Member) (code int, out string) {
	args := []string{"status"}
	for _, m := range writers {
		args = append(args, "-f", m.LogFile())
	}
	c.Eventually("the logs show the fault", func(context.Context) error {
		code, out = raftguardQuietly(t, "", args...)
		out = strings.Join(strings.Fields(out), " ")
		if !pattern.MatchString(out) {
			time.Sleep(time.Second)
			return errors.New(out)
		}
		return nil
	})
	return code, out
}

func TestABadPeerCertificate(t *testing.T) {
	sampleReleases(t, func(t *testing.T, _, binary string) {
		good := harness.NewCertificate(t, "")
		for remedy, bad := range map[string]*harness.Certificate{
			"renew the peer certificate": good.Issue(t, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }),
			"the same peer authority":    harness.NewCertificate(t, "another"),
			"that host among its names":  good.Issue(t, func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.IPv4(192, 0, 2, 9)} }),
		} {
			t.Run(remedy, func(t *testing.T) {
				t.Parallel()
				c := harness.Start(t, harness.Config{Binary: binary, Voters: 2, Certificate: good, PeerTLS: true})
				a := c.Member("a")
				b := c.Member("b")
				restartWith := func(certificate *harness.Certificate) {
					b.Kill()
					b.Settings["peer-transport-security"] = certificate.Settings()
					b.Start()
				}

				restartWith(bad)
				for _, writers := range [][]*harness.Member{{a}, {a, b}} {
					// The first lines give only a host, which all members share here.
					whose := regexp.MustCompile(`the certificate is that of [^;]*` + b.ID.String())
					code, out := awaitMatch(t, c, whose, writers...)
					assert.NotZero(t, code)
					assert.Contains(t, out, remedy)
					assert.Contains(t, out, "quorum uncertain")
					assert.NotContains(t, out, "--force-new-cluster")
				}

				restartWith(good.Issue(t, func(*x509.Certificate) {}))
				require.True(t, c.Writable(b))
				_, out := raftguard(t, "", "status", "-f", a.LogFile())
				assert.NotContains(t, out, "certificate", "the fault is over")
			})
		}
	})
}

func TestAJoinerThatStartsAsNew(t *testing.T) {
	sampleReleases(t, func(t *testing.T, _, binary string) {
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 1})
		a := c.Member("a")
		joiner := c.Add(membership.Learner)
		joiner.Settings["initial-cluster-state"] = "new"
		joiner.Start()
		awaitAnswer(t, c, "--initial-cluster-state=existing", joiner)
		awaitAnswer(t, c, "--initial-cluster-state=existing", a)

		// It is listed as unstarted, so it need not be removed.
		joiner.Kill()
		require.NoError(t, os.RemoveAll(joiner.DataDir()))
		joiner.Settings["initial-cluster-state"] = "existing"
		c.CatchUp(joiner)
		expect(t, c, "check promote b --endpoints "+a.ClientURL, 0)
	})
}

func TestARemovedMemberThatStartsAsNew(t *testing.T) {
	sampleReleases(t, func(t *testing.T, release, binary string) {
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 3, Settings: harness.Settings{"strict-reconfig-check": false}})
		a := c.Member("a")
		removed := c.Member("c")
		removed.Kill()
		require.NoError(t, c.Make(t.Context(), harness.Change{Verb: harness.Remove, Member: "c"}, a))
		require.NoError(t, os.RemoveAll(removed.DataDir()))
		removed.Start()
		_, out := awaitAnswer(t, c, "--initial-cluster-state=existing", removed)

		const add = `etcdctl member add "${NAME:?}" --learner --peer-urls="${PEER_URL:?}"`
		require.Contains(t, out, add)
		code, printed := newUserShell(t, release).run(t, add, "NAME=c", "PEER_URL="+removed.PeerURL, "ETCDCTL_ENDPOINTS="+a.ClientURL)
		require.Zero(t, code, printed)
		removed.Kill()
		require.NoError(t, os.RemoveAll(removed.DataDir()))
		removed.Settings["initial-cluster-state"] = "existing"
		c.CatchUp(removed)
		expect(t, c, "check promote c --endpoints "+a.ClientURL, 0)
	})
}
