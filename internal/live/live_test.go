package live_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/etcdview"
)

func TestWhatAnAnswerSaysOfLiveness(t *testing.T) {
	for name, tc := range map[string]struct {
		third       func(*mock)
		want, noted string
	}{
		"healthy":         {func(*mock) {}, "up", ""},
		"nobody listens":  {func(m *mock) { m.Close() }, "down", ""},
		"cut off":         {func(m *mock) { m.leader = 0 }, "down", ""},
		"another member":  {func(m *mock) { m.id = 2 }, "unknown", "not the member expected there"},
		"a stranger":      {func(m *mock) { m.id = 7 }, "unknown", "not the member expected there"},
		"another cluster": {func(m *mock) { m.cluster = 8 }, "unknown", "another cluster"},
		"no gateway":      {func(m *mock) { m.handler = http.NotFound }, "unknown", "no JSON gateway"},
		"not etcd":        {func(m *mock) { m.handler = reply(200, "{}") }, "unknown", "not etcd's"},
		"denied":          {func(m *mock) { m.handler = reply(401, "") }, "unknown", "authentication"},
		"deep nesting":    {func(m *mock) { m.handler = reply(200, strings.Repeat("[", 1<<20)) }, "unknown", "not etcd's"},
	} {
		t.Run(name, func(t *testing.T) {
			m := mocks(t, "http", "http", "http")
			tc.third(m[2])
			got, notes := liveness(t, from(t, m[0]))
			assert.Equal(t, "up up "+tc.want, got)
			assert.Contains(t, notes, tc.noted)
		})
	}
}

func TestALearnerMustReachTheLeader(t *testing.T) {
	for _, tc := range []struct {
		health http.HandlerFunc
		want   string
	}{
		{reply(200, `{"health":"true"}`), "up up"},
		{reply(200, `{"health":"false"}`), "up unknown"},
		{reply(503, `{"health":"false"}`), "up unknown"},
		{http.NotFound, "up up"},
	} {
		m := mocks(t, "http", "http")
		m[0].list = strings.Replace(m[0].list, `"name":"m2"`, `"name":"m2","isLearner":true`, 1)
		m[1].handler = func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/health" {
				tc.health(w, r)
			} else {
				reply(200, `{"header":{"cluster_id":"9","member_id":"2"},"leader":"1","raftIndex":"5","isLearner":true}`)(w, r)
			}
		}
		got, _ := liveness(t, from(t, m[0]))
		assert.Equal(t, tc.want, got)
	}
}

func TestACertificateErrorSaysNothingOfLiveness(t *testing.T) {
	m := mocks(t, "http", "https")
	got, notes := liveness(t, from(t, m[0]))
	assert.Equal(t, "up unknown", got)
	assert.Contains(t, notes, "certificate")
}

func TestAFrozenMemberIsDown(t *testing.T) {
	t.Parallel()
	m := mocks(t, "http", "http", "http")
	m[2].handler = func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	c := from(t, m[0])
	c.Timeout = 2 * time.Second
	got, _ := liveness(t, c)
	assert.Equal(t, "up up down", got)
}

// No follower answers until all have been asked, so one at a time would never end.
func TestMembersAreAskedAllAtOnce(t *testing.T) {
	m := mocks(t, "http", "http", "http", "http", "http")
	var asked sync.WaitGroup
	asked.Add(2 * 4)
	for _, follower := range m[1:] {
		follower.handler = func(w http.ResponseWriter, r *http.Request) {
			asked.Done()
			asked.Wait()
			follower.answer(w, r)
		}
	}
	got, _ := liveness(t, from(t, m[0]))
	assert.Equal(t, "up up up up up", got)
}

func TestCredentialsStayOffPlainHTTP(t *testing.T) {
	m := mocks(t, "https", "https", "http")
	c := from(t, m[0])
	c.User, c.Password = "root", "secret-password"
	got, _ := liveness(t, c)
	assert.Equal(t, "up up up", got)
	assert.Contains(t, m[0].requests(), "secret-password")
	assert.Contains(t, m[1].requests(), "secret-token")
	assert.NotContains(t, m[1].requests(), "secret-password", "the password goes to the given endpoints only")
	assert.NotContains(t, m[2].requests(), "secret")
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	m, elsewhere := mocks(t, "http")[0], mocks(t, "http")[0]
	m.handler = func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.url+r.URL.Path, http.StatusTemporaryRedirect)
	}
	c := from(t, m)
	c.User, c.Password = "root", "secret-password"
	_, err := observe(c)
	require.ErrorContains(t, err, "redirect")
	assert.Empty(t, elsewhere.requests())
}

func TestAServerThatRepeatsTheLoginIsNotQuoted(t *testing.T) {
	m := mocks(t, "http")[0]
	m.handler = reply(500, `{"message":"cannot log in with secret-password"}`)
	c := from(t, m)
	c.User, c.Password = "root", "secret-password"
	_, err := observe(c)
	require.ErrorContains(t, err, "HTTP status 500")
	assert.NotContains(t, err.Error(), "secret")
}

func TestOnlyReadsAreSent(t *testing.T) {
	m := mocks(t, "http")[0]
	_, _ = liveness(t, from(t, m))
	assert.ElementsMatch(t, []string{"/v3/cluster/member/list", "{}", "/v3/maintenance/status", "{}"}, strings.Fields(m.requests()))
}

func TestLimits(t *testing.T) {
	var crowd []string
	for id := range 1001 {
		crowd = append(crowd, fmt.Sprintf(`{"ID":"%d"}`, id+1))
	}
	for _, spoil := range []func(*mock){
		func(m *mock) { m.list = strings.Join(crowd, ",") },
		func(m *mock) { m.handler = reply(200, strings.Repeat(" ", etcdview.MaxBytes+1)) },
	} {
		for spoiled := range 2 {
			m := mocks(t, "http", "http")
			spoil(m[spoiled])
			_, err := observe(from(t, m[0]))
			assert.ErrorContains(t, err, "over 16 MiB, or has over 1,000 members")
		}
	}
}

func TestConflicts(t *testing.T) {
	one, other := mocks(t, "http")[0], mocks(t, "http")[0]
	other.cluster = 8
	_, err := observe(from(t, one, other))
	require.ErrorContains(t, err, "two clusters, with the IDs 8 and 9")

	m := mocks(t, "http", "http")
	m[1].leader = 2
	_, err = observe(from(t, m[0]))
	assert.ErrorContains(t, err, "two leaders")
}

func TestTheLeadersListWinsOverAStaleOne(t *testing.T) {
	m := mocks(t, "http", "http", "http")
	m[1].list = m[1].list[:strings.LastIndex(m[1].list, ",{")]
	got, _ := liveness(t, from(t, m[1]))
	assert.Equal(t, "up up up", got)
}
