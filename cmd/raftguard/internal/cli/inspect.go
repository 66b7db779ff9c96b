package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/raftguard/raftguard/cmd/raftguard/internal/render"
	"github.com/raftguard/raftguard/etcdview"
)

// inspect reads a member's data directory.
func inspect(dir string) (render.Result, error) {
	// The directory is tried first, because os.DirFS would call it "." in errors.
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%q does not exist; give the directory that etcd has as --data-dir", dir)
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, fmt.Errorf("%q is not a directory; give the directory that etcd has as --data-dir", dir)
	}
	began := time.Now().UTC()
	report, err := etcdview.Inspect(os.DirFS(dir))
	if err != nil {
		return nil, fmt.Errorf("%q: %w", dir, err)
	}
	report.Inspected = began
	return render.Document{Value: report}, nil
}
