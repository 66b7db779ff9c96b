package cli_test

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/cmd/raftguard/internal/cli"
	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membershiptest"
)

// throughPipe runs status with the variable set and a real pipe, into which
// the parts come one by one. It returns the output, and what was left unread.
func throughPipe(t *testing.T, endpoints string, parts ...string) (output, left string) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Close() })
	go func() {
		for _, part := range parts {
			_, _ = w.WriteString(part)
			time.Sleep(30 * time.Millisecond)
		}
		_ = w.Close()
	}()
	var out strings.Builder
	env := map[string]string{"ETCDCTL_ENDPOINTS": endpoints}
	cli.Run(context.Background(), []string{"status"}, cli.System{Stdin: r, Stdout: &out, Stderr: &out, Getenv: func(key string) string { return env[key] }})
	return out.String(), string(gen.Must(io.ReadAll(r)))
}

func TestALoopKeepsItsPipe(t *testing.T) {
	url, _ := catchingUp(t, 1)
	for _, parts := range [][]string{
		{"b\n", "8e9e05c52164694d\nd https://192.0.2.4:2380"},
		{strings.Repeat("node-1\n", 20000)},
		{},
	} {
		output, left := throughPipe(t, url, parts...)
		assert.Contains(t, output, "1 of 1 voter up")
		assert.Equal(t, strings.Join(parts, ""), left)
	}
}

func TestAPasteThatBeginsWithAWordWinsOverTheVariable(t *testing.T) {
	url, asked := catchingUp(t, 1)
	output, left := throughPipe(t, url, "node-1\n", snapshot(membershiptest.Sketch("leader up up")))
	assert.Contains(t, output, "3 of 3 voters up")
	assert.Empty(t, left)
	assert.Zero(t, asked.Load())
}
