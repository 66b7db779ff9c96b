// Package harness runs real etcd processes on loopback, for tests. It needs Linux.
package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Latest is the newest release that is tested.
const Latest = "3.7.4"

// Releases are those that are tested.
var Releases = []string{"3.4.3", "3.5.36", "3.6.17", Latest}

// modFiles say which of e2e/host's module files builds a release.
var modFiles = map[string]string{"3.5.36": "etcd35.mod", "3.6.17": "etcd36.mod", Latest: "go.mod"}

// Root returns the repository's root.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

var builds sync.Map

// Binary returns the path of a release's etcd, which it builds if need be.
// 3.4.3 is no Go module: without it the test is skipped, or in CI fails.
func Binary(t testing.TB, release string) string {
	t.Helper()
	modFile, ok := modFiles[release]
	if !ok {
		path := filepath.Join(Root(), ".cache", "etcd-"+release, "bin", "etcd")
		if _, err := os.Stat(path); err != nil {
			require.Empty(t, os.Getenv("CI"), "etcd %s is missing: %v", release, err)
			t.Skipf("etcd %s is not installed: run scripts/tools etcd", release)
		}
		return path
	}
	return Build(t, "etcd-"+release, filepath.Join(Root(), "e2e", "host"), "-modfile="+modFile, "-tags="+modFile[:len(modFile)-len(".mod")])
}

// Build builds the program in dir, once, and returns its path.
func Build(t testing.TB, name, dir string, flags ...string) string {
	t.Helper()
	path := filepath.Join(Root(), ".cache", "bin", name)
	once, _ := builds.LoadOrStore(name, sync.OnceValues(func() ([]byte, error) {
		cmd := exec.Command("go", append([]string{"build", "-o", path}, flags...)...)
		cmd.Dir = dir
		return cmd.CombinedOutput()
	}))
	out, err := once.(func() ([]byte, error))()
	require.NoError(t, err, "%s", out)
	return path
}
