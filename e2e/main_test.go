// Package e2e tests raftguard against real etcd processes. Run it with scripts/e2e.
package e2e

import (
	"errors"
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/raftguard/raftguard/e2e/harness"
)

var fullMatrix = flag.Bool("matrix", false, "try every state, fault and release, in place of a sample")

// eachRelease runs a test on every release, in parallel.
func eachRelease(t *testing.T, test func(t *testing.T, release, binary string)) {
	onReleases(t, harness.Releases, test)
}

// sampleReleases runs a test on the latest release or, with -matrix, on all.
func sampleReleases(t *testing.T, test func(t *testing.T, release, binary string)) {
	if *fullMatrix {
		eachRelease(t, test)
	} else {
		onReleases(t, []string{harness.Latest}, test)
	}
}

func onReleases(t *testing.T, releases []string, test func(t *testing.T, release, binary string)) {
	t.Parallel()
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			test(t, release, harness.Binary(t, release))
		})
	}
}

// raftguard runs the command, and returns its exit code and all that it wrote.
func raftguard(t *testing.T, stdin string, args ...string) (int, string) {
	code, out := raftguardQuietly(t, stdin, args...)
	t.Logf("$ raftguard %s\n%s", strings.Join(args, " "), out)
	return code, out
}

// raftguardQuietly is [raftguard] without the entry in the test's log.
func raftguardQuietly(t *testing.T, stdin string, args ...string) (int, string) {
	cmd := exec.Command(harness.Raftguard(t), args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Env = []string{}
	return exitAndOutput(t, cmd)
}

// exitAndOutput runs a program, and returns its exit code and all that it wrote.
func exitAndOutput(t *testing.T, cmd *exec.Cmd) (int, string) {
	out, err := cmd.CombinedOutput()
	if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) {
		assert.NoError(t, err)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

// A userShell runs scripts as a user would, with raftguard and etcdctl in PATH.
type userShell struct{ path string }

func newUserShell(t *testing.T, release string) userShell {
	return userShell{filepath.Dir(harness.Etcdctl(t, release)) + ":" + filepath.Dir(harness.Raftguard(t)) + ":/usr/bin:/bin"}
}

// run returns a script's exit code and all that it wrote.
func (s userShell) run(t *testing.T, script string, env ...string) (int, string) {
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Env = append([]string{"PATH=" + s.path}, env...)
	return exitAndOutput(t, cmd)
}
