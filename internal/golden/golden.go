// Package golden compares a test's output with a file.
package golden

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// Equal fails unless the file holds got. With RAFTGUARD_UPDATE=1 it writes the
// file first.
func Equal(t *testing.T, path, got string) {
	t.Helper()
	if os.Getenv("RAFTGUARD_UPDATE") != "" {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), got, "%s: if the change is meant, run again with RAFTGUARD_UPDATE=1", path)
}
