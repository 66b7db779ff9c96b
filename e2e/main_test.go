// Package e2e tests raftguard against real etcd processes. Run it with scripts/e2e.
package e2e

import (
	"context"
	"errors"
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/internal/cli"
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
	code, out := raftguardQuietly(stdin, args...)
	t.Logf("$ raftguard %s\n%s", strings.Join(args, " "), out)
	return code, out
}

// raftguardQuietly is [raftguard] without the entry in the test's log.
func raftguardQuietly(stdin string, args ...string) (int, string) {
	var out strings.Builder
	code := cli.Run(context.Background(), args, cli.System{
		Stdin: strings.NewReader(stdin), Stdout: &out, Stderr: &out, Getenv: func(string) string { return "" },
	})
	return code, out.String()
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
	out, err := cmd.CombinedOutput()
	if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) {
		require.NoError(t, err)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}
