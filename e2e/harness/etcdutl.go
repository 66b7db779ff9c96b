package harness

import (
	"path/filepath"
	"testing"
)

// Etcdutl returns the path of a release's etcdutl, which is beside its
// [Etcdctl]. 3.4 has none, and the path is then empty.
func Etcdutl(t testing.TB, release string) string {
	t.Helper()
	modFile, isModule := modFiles[release]
	if !isModule {
		return ""
	}
	return Build(t, filepath.Join("stock-"+release, "etcdutl"), filepath.Join(Root(), "e2e", "host"),
		"-modfile="+modFile, "go.etcd.io/etcd/etcdutl/v3")
}
