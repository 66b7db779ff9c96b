package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/e2e/harness"
)

const library = "github.com/raftguard/raftguard"

// The other tests run hosts that link the library, which shows that they start.
func TestNoModuleIsUpgraded(t *testing.T) {
	t.Parallel()
	for _, release := range harness.Releases[1:] {
		dir := t.TempDir()
		goCommand := func(args ...string) string {
			cmd := exec.Command("go", args...)
			var stderr strings.Builder
			cmd.Dir, cmd.Stderr = dir, &stderr
			out, err := cmd.Output()
			require.NoError(t, err, "%s", &stderr)
			return string(out)
		}
		modules := func(imported string) []string {
			source := fmt.Sprintf("package main\nimport _ %q\n", imported)
			require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(imported)+".go"), []byte(source), 0o600))
			goCommand("mod", "tidy")
			return strings.Split(goCommand("list", "-m", "-f", "{{.Path}} {{.Version}}", "all"), "\n")
		}
		goCommand("mod", "init", "host")
		goCommand("mod", "edit", "-require=go.etcd.io/etcd/server/v3@v"+release)
		before := modules("go.etcd.io/etcd/server/v3/etcdmain")
		goCommand("mod", "edit", "-require="+library+"@v0.0.0", "-replace="+library+"="+harness.Root())
		after := modules(library + "/etcdrules")

		assert.Contains(t, after, library+" v0.0.0")
		for _, module := range before {
			assert.Contains(t, after, module, "etcd %s", release)
		}
	}
}
