package e2e

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/e2e/harness"
)

func forkScript(args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(harness.Root(), "scripts", "fork"), args...)
}

// forkDir is the same in every run, so that Go's build cache serves the next one.
func forkDir(release string) string { return filepath.Join(harness.Root(), ".cache", "fork-"+release) }

// forkBuilds holds one function for each release, which builds it at its first call.
var forkBuilds sync.Map

// forkBinary returns the path of a release's guarded etcd.
func forkBinary(t testing.TB, release string) string {
	t.Helper()
	build, _ := forkBuilds.LoadOrStore(release, sync.OnceValues(forkScript(release, forkDir(release)).CombinedOutput))
	out, err := build.(func() ([]byte, error))()
	require.NoError(t, err, "%s", out)
	return filepath.Join(forkDir(release), "etcd")
}

func forkReleases() []string {
	if *fullMatrix {
		return []string{"3.5.36", "3.6.17", harness.Latest}
	}
	return []string{harness.Latest}
}

// eachFork runs a test on the guarded server of each release in turn.
func eachFork(t *testing.T, test func(t *testing.T, release, binary string)) {
	t.Parallel()
	for _, release := range forkReleases() {
		t.Run(release, func(t *testing.T) { test(t, release, forkBinary(t, release)) })
	}
}

func TestForkPassesEtcdsUnitTests(t *testing.T) {
	if !*fullMatrix {
		t.Skip("it runs with -matrix")
	}
	for _, release := range forkReleases() {
		t.Run(release, func(t *testing.T) {
			forkBinary(t, release)
			cmd := exec.Command("go", "test", "-mod=mod", "-count=1", "-v", "./etcdserver", "./etcdserver/api/etcdhttp", "./etcdserver/api/v3rpc")
			cmd.Dir = filepath.Join(forkDir(release), "server")
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
			passed := bytes.Count(out, []byte("\n--- PASS"))
			assert.Greater(t, passed, 50)
			t.Logf("%d tests pass", passed)
		})
	}
}

func TestForkScriptFailsClearly(t *testing.T) {
	t.Parallel()
	fails := func(cmd *exec.Cmd, message string) {
		t.Helper()
		out, err := cmd.CombinedOutput()
		require.Error(t, err, "%s", out)
		assert.Contains(t, string(out), message)
	}
	fails(forkScript("3.7.4"), "usage")
	fails(forkScript("3.4.3", t.TempDir()), "give a release of 3.5, 3.6 or 3.7")

	occupied := t.TempDir()
	precious := filepath.Join(occupied, "server", "work.go")
	require.NoError(t, os.MkdirAll(filepath.Dir(precious), 0o700))
	require.NoError(t, os.WriteFile(precious, nil, 0o600))
	fails(forkScript("3.7.4", occupied), "is in the way")
	assert.FileExists(t, precious)

	// A made-up release, served from a directory, whose AddMember has been rewritten.
	proxy := forkModuleProxy(t, "v3.7.99", "package etcdserver\n\ntype EtcdServer struct {\n}\n\nfunc (s *EtcdServer) AddMember() {\n}\n")
	dir := t.TempDir()
	cmd := forkScript("3.7.99", dir)
	cmd.Env = append(os.Environ(), "GOPROXY=file://"+proxy, "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOMODCACHE="+t.TempDir())
	fails(cmd, `no single place for the guard in etcdserver/server.go: looked for "return s.configure(" in ") AddMember("`)
	assert.NoFileExists(t, filepath.Join(dir, "etcd"))
}

// forkModuleProxy returns a directory that serves as a Go module proxy for one
// version of etcd's server, which has only the given server.go.
func forkModuleProxy(t *testing.T, version, source string) string {
	const module = "go.etcd.io/etcd/server/v3"
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	file, err := w.Create(module + "@" + version + "/etcdserver/server.go")
	require.NoError(t, err)
	_, err = file.Write([]byte(source))
	require.NoError(t, err)
	require.NoError(t, w.Close())

	proxy := t.TempDir()
	dir := filepath.Join(proxy, module, "@v")
	require.NoError(t, os.MkdirAll(dir, 0o700))
	for suffix, data := range map[string]string{
		".zip":  archive.String(),
		".mod":  "module " + module + "\n",
		".info": `{"Version":"` + version + `"}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, version+suffix), []byte(data), 0o600))
	}
	return proxy
}
