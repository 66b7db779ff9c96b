package etcdlive_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/raftguard/raftguard/etcdlive"
	"github.com/raftguard/raftguard/membership"
)

// mayRemove is the example in docs/live.md.
func mayRemove(ctx context.Context, urls []string, tlsConfig *tls.Config, id membership.ID) error {
	observer, err := etcdlive.New(etcdlive.Config{Endpoints: urls, TLS: tlsConfig})
	if err != nil {
		return err
	}
	seen, err := observer.Observe(ctx)
	if err != nil {
		return err
	}
	return membership.Check(seen.Cluster, membership.Remove(id)).Err()
}

// This needs a cluster, so it is compiled and not run.
func Example() {
	observer, err := etcdlive.New(etcdlive.Config{Endpoints: []string{"http://192.0.2.1:2379"}})
	if err != nil {
		fmt.Println(err)
		return
	}
	seen, err := observer.Observe(context.Background())
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, m := range seen.Cluster.Members() {
		fmt.Println(m, "may stop:", membership.Check(seen.Cluster, membership.Stop(m.ID)).Allowed())
	}
}

func TestTheExample(t *testing.T) {
	m := mocks(t, "https", "https", "https")
	m[1].client.handle(readPath, timedOut)
	c := from(m[0].client)
	assert.NoError(t, mayRemove(context.Background(), c.Endpoints, c.TLS, 2))
	assert.ErrorIs(t, mayRemove(context.Background(), c.Endpoints, c.TLS, 3), membership.ErrUnknownFacts)
}
