package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/membership"
)

// collect is the documented pipe, up to raftguard.
const collect = "{ etcdctl member list; etcdctl endpoint status --cluster; etcdctl alarm list; etcdctl endpoint health --cluster; } 2>&1"

// A learner and a dead member each fill a paste with failures. Those must not
// put the members that are well in doubt.
func TestThePipeAllowsHarmlessChanges(t *testing.T) {
	eachRelease(t, func(t *testing.T, release, binary string) {
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 3, Settings: harness.Settings{"strict-reconfig-check": false}})
		c.CatchUp(c.Add(membership.Learner))
		shell := newUserShell(t, release)
		allowed := 0
		if release == "3.4.3" {
			allowed = 3 // its health check is no proof
		}
		expectExits := func(exits map[string]int) {
			for _, form := range []string{"simple", "table", "json"} {
				_, paste := shell.run(t, collect, "ETCDCTL_ENDPOINTS="+c.Member("a").ClientURL, "ETCDCTL_WRITE_OUT="+form)
				file := filepath.Join(t.TempDir(), form)
				require.NoError(t, os.WriteFile(file, []byte(paste), 0o600))
				for question, want := range exits {
					code, out := shell.run(t, "raftguard "+question+` -f "$PASTE"`, "PASTE="+file)
					assert.Equal(t, want, code, "%s\n%s\nfrom:\n%s", question, out, paste)
				}
			}
		}

		expectExits(map[string]int{
			"status":          0,
			"check promote d": allowed,
			"check stop b":    allowed,
			"check stop a":    3, // the leader hands over first
		})
		c.Member("c").Kill()
		expectExits(map[string]int{
			"check promote d": 3, // the quorum would now need d, which only a live look can prove
			"check remove c":  allowed,
			"check stop b":    1,
		})
	})
}
