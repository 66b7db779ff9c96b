package live_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/gen"
	"github.com/raftguard/raftguard/internal/live"
)

// A mock is one member's gateway. These tests are of what real etcd cannot be
// made to do; the rest are in e2e.
type mock struct {
	*httptest.Server
	url                 string
	id, cluster, leader int
	list                string
	handler             http.HandlerFunc // in place of the usual answers

	mu   sync.Mutex
	seen strings.Builder // every request's path, token and body
}

// mocks returns one voter for each scheme, with the IDs 1, 2, 3. The first leads.
func mocks(t *testing.T, schemes ...string) []*mock {
	var all []*mock
	var rows []string
	for i, scheme := range schemes {
		m := &mock{id: i + 1, cluster: 9, leader: 1}
		m.Server = httptest.NewUnstartedServer(m)
		m.Config.ErrorLog = log.New(io.Discard, "", 0)
		m.url = scheme + "://" + m.Listener.Addr().String()
		t.Cleanup(m.Close)
		all, rows = append(all, m), append(rows, fmt.Sprintf(`{"ID":"%d","name":"m%d","clientURLs":[%q]}`, m.id, m.id, m.url))
	}
	for _, m := range all {
		if m.list = strings.Join(rows, ","); strings.HasPrefix(m.url, "https") {
			m.StartTLS()
		} else {
			m.Start()
		}
	}
	return all
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	fmt.Fprintln(&m.seen, r.URL.Path, r.Header.Get("Authorization"), string(body))
	m.mu.Unlock()
	if m.handler != nil {
		m.handler(w, r)
	} else {
		m.answer(w, r)
	}
}

func (m *mock) answer(w http.ResponseWriter, r *http.Request) {
	_, _ = fmt.Fprintf(w, `{"header":{"cluster_id":"%d","member_id":"%d"},%s}`, m.cluster, m.id, map[string]string{
		"/v3/auth/authenticate":   `"token":"secret-token"`,
		"/v3/cluster/member/list": `"members":[` + m.list + `]`,
		"/v3/maintenance/status":  fmt.Sprintf(`"version":"3.7.4","leader":"%d","raftIndex":"5"`, m.leader),
	}[r.URL.Path])
}

func (m *mock) requests() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.seen.String()
}

// from returns the configuration that starts at the given members.
func from(t *testing.T, members ...*mock) live.Config {
	c := live.Config{Timeout: time.Minute}
	for _, m := range members {
		if c.Endpoints = append(c.Endpoints, m.url); m.TLS != nil {
			c.TLS = m.Client().Transport.(*http.Transport).TLSClientConfig
		}
	}
	return c
}

func observe(c live.Config) (etcdview.Result, error) {
	return gen.Must(live.New(c)).Observe(context.Background())
}

// liveness returns each member's, and the notes.
func liveness(t *testing.T, c live.Config) (all, notes string) {
	result, err := observe(c)
	require.NoError(t, err)
	for _, m := range result.Cluster.Members() {
		all += " " + m.Liveness.String()
	}
	return all[1:], strings.Join(result.Notes, "\n")
}

func reply(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}
