package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/e2e/harness"
)

// lockRecipe returns the script of the manual.
func lockRecipe(t *testing.T) string {
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs/controllers.md"))
	require.NoError(t, err)
	match := regexp.MustCompile("(?s)```sh\n(#!/bin/sh\n# safely.*?)```").FindSubmatch(page)
	require.NotNil(t, match)
	return string(match[1])
}

// A restarter runs a script for the members b and c at once. The command that it
// gives the script has the test stop the member, which starts again a while later.
type restarter struct {
	*harness.Cluster
	t     *testing.T
	shell userShell
	dir   string

	mu      sync.Mutex
	away    int
	most    int // the most that were away at once
	stalled bool
}

func newRestarter(t *testing.T, release, binary, script string) *restarter {
	r := &restarter{Cluster: harness.Start(t, harness.Config{Binary: binary, Voters: 3}), t: t, shell: newUserShell(t, release), dir: t.TempDir()}
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "safely"), []byte(script), 0o600))
	return r
}

// run returns the script's exit code.
func (r *restarter) run(m *harness.Member) int {
	asked, stopped := filepath.Join(r.dir, m.Name+".asked"), filepath.Join(r.dir, m.Name+".stopped")
	// The pause stands for ssh, and gives the other actor time to ask.
	const script = `sh "$DIR/safely" "$NAME" "$URL" sh -c 'sleep 5; touch "$ASKED"; until [ -e "$STOPPED" ]; do sleep 0.1; done'`
	exit := make(chan int, 1)
	go func() {
		code, out := r.shell.run(r.t, script, "DIR="+r.dir, "NAME="+m.Name, "URL="+m.ClientURL, "ASKED="+asked, "STOPPED="+stopped,
			"ETCDCTL_ENDPOINTS="+strings.Join(r.ClientURLs(), ","))
		r.t.Logf("for %s, exit %d:\n%s", m.Name, code, out)
		exit <- code
	}()
	for {
		if _, err := os.Stat(asked); err == nil {
			r.restart(m, stopped)
			return <-exit
		}
		select {
		case code := <-exit:
			return code
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (r *restarter) restart(m *harness.Member, stopped string) {
	m.Kill()
	r.mu.Lock()
	r.away++
	r.most = max(r.most, r.away)
	r.mu.Unlock()
	assert.NoError(r.t, os.WriteFile(stopped, nil, 0o600))

	time.Sleep(4 * time.Second)
	writable := r.Writable(r.Member("a"))

	r.mu.Lock()
	r.stalled = r.stalled || !writable
	r.away--
	r.mu.Unlock()
	m.Start()
}

func (r *restarter) runBoth() {
	var wg sync.WaitGroup
	for _, name := range []string{"b", "c"} {
		wg.Go(func() { assert.Zero(r.t, r.run(r.Member(name)), name) })
	}
	wg.Wait()
}

func TestTheLockRecipeKeepsTwoActorsApart(t *testing.T) {
	sampleReleases(t, func(t *testing.T, release, binary string) {
		r := newRestarter(t, release, binary, lockRecipe(t))
		r.runBoth()
		assert.Equal(t, 1, r.most)
		assert.False(t, r.stalled)
	})
}

func TestWithoutTheLockTwoActorsStopWrites(t *testing.T) {
	t.Parallel()
	r := newRestarter(t, harness.Latest, harness.Binary(t, harness.Latest), strings.Replace(lockRecipe(t), "etcdctl lock raftguard --", "", 1))
	r.runBoth()
	assert.Equal(t, 2, r.most)
	assert.True(t, r.stalled)
}

func TestTheLockRecipeRunsNothingThatIsRefused(t *testing.T) {
	sampleReleases(t, func(t *testing.T, release, binary string) {
		r := newRestarter(t, release, binary, strings.Replace(lockRecipe(t), "--wait 1m", "--wait 2s", 1))
		r.Member("c").Kill()
		assert.NotZero(t, r.run(r.Member("b")))
		assert.Zero(t, r.most)
	})
}
