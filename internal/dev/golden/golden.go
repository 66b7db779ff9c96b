// Package golden compares a test's output with a file.
package golden

import (
	"os"
	"strings"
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

// Transcript checks a file of commands and their output. A command is a line
// that starts with "$ ". Its output, which run gives, lasts until the next
// command, code fence or "# " comment.
func Transcript(t *testing.T, path string, run func(command string) string) (commands int) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var got strings.Builder
	inOutput := false
	for _, line := range strings.SplitAfter(string(data), "\n") {
		command, isCommand := strings.CutPrefix(line, "$ ")
		switch {
		case isCommand:
			got.WriteString(line + run(strings.TrimSpace(command)))
			inOutput = true
			commands++
		case !inOutput || strings.HasPrefix(line, "```") || strings.HasPrefix(line, "# "):
			got.WriteString(line)
			inOutput = false
		}
	}
	Equal(t, path, got.String())
	return commands
}
