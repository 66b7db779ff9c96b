package etcdlive_test

import (
	"context"
	"crypto/tls"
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
	onlyOnProof := membership.RefuseWarnings(membership.WarnUnconfirmed)
	return membership.Check(seen.Cluster, membership.Remove(id), onlyOnProof).Err()
}

func TestTheExample(t *testing.T) {
	m := mocks(t, "https", "https", "https")
	m[1].client.handle(readPath, timedOut)
	c := from(m[0].client)
	assert.NoError(t, mayRemove(context.Background(), c.Endpoints, c.TLS, 2))
	assert.ErrorIs(t, mayRemove(context.Background(), c.Endpoints, c.TLS, 3), membership.ErrUnknownFacts)
}
