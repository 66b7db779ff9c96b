// Package e2e tests raftguard against real etcd processes. Run it with scripts/e2e.
package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/internal/cli"
)

// eachRelease runs a test on every release, in parallel.
func eachRelease(t *testing.T, test func(t *testing.T, release, binary string)) {
	t.Parallel()
	for _, release := range harness.Releases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			test(t, release, harness.Binary(t, release))
		})
	}
}

// raftguard runs the command, and returns its exit code and all that it wrote.
func raftguard(t *testing.T, stdin string, args ...string) (int, string) {
	var out strings.Builder
	code := cli.Run(context.Background(), args, cli.System{
		Stdin: strings.NewReader(stdin), Stdout: &out, Stderr: &out, Getenv: func(string) string { return "" },
	})
	t.Logf("$ raftguard %s\n%s", strings.Join(args, " "), &out)
	return code, out.String()
}
