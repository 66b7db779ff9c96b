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

// Binary returns the path of a release's etcd, which it builds if need be.
// 3.4.3 is no Go module: without it the test is skipped, or in CI fails.
func Binary(t testing.TB, release string) string {
	t.Helper()
	return stock(t, release, "etcd")
}

// Etcdctl returns the path of a release's etcdctl, as [Binary] does. The file
// is named etcdctl, so its directory can go in a shell's PATH.
func Etcdctl(t testing.TB, release string) string {
	t.Helper()
	return stock(t, release, "etcdctl")
}

// Raftguard returns the path of the command, in a directory that can go in PATH.
func Raftguard(t testing.TB) string {
	t.Helper()
	return Build(t, "raftguard", filepath.Join(Root(), "cmd", "raftguard"))
}

func stock(t testing.TB, release, program string) string {
	t.Helper()
	modFile, isModule := modFiles[release]
	if isModule {
		return Build(t, filepath.Join("stock-"+release, program), filepath.Join(Root(), "e2e", "host"), "-modfile="+modFile, "./"+program)
	}
	path := filepath.Join(Root(), ".cache", "etcd-"+release, "bin", program)
	_, err := os.Stat(path)
	need(t, err, program+" "+release+" (run scripts/tools etcd)")
	return path
}

// need skips the test if looking for a program failed. In CI it fails the test,
// so that nothing goes untested unnoticed.
func need(t testing.TB, err error, program string) {
	t.Helper()
	if err == nil {
		return
	}
	require.Empty(t, os.Getenv("CI"), "%s is missing: %v", program, err)
	t.Skipf("%s is missing: %v", program, err)
}

// builds holds one function for each program, which builds it at its first call.
var builds sync.Map

// Build builds the program in dir, once, and returns its path. The flags go to
// "go build".
func Build(t testing.TB, name, dir string, flags ...string) string {
	t.Helper()
	path := filepath.Join(Root(), ".cache", "bin", name)
	once, _ := builds.LoadOrStore(name, sync.OnceValues(func() ([]byte, error) {
		// Without the commit stamped in it, a program that is up to date is not linked again.
		cmd := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", path}, flags...)...)
		cmd.Dir = dir
		return cmd.CombinedOutput()
	}))
	out, err := once.(func() ([]byte, error))()
	require.NoError(t, err, "%s", out)
	return path
}
