package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// awaitInactive waits until m's metrics show no link to the peer.
func (c *Cluster) awaitInactive(m, peer *Member) {
	transport := &http.Transport{DisableKeepAlives: true}
	if c.Certificate != nil {
		transport.TLSClientConfig = c.Certificate.Client.Clone()
	}
	want := fmt.Sprintf("etcd_network_active_peers{Local=\"%v\",Remote=\"%v\"} 0\n", m.ID, peer.ID)
	c.Eventually(m.Name+" misses "+peer.Name, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.HTTPURL+"/metrics", http.NoBody)
		if err != nil {
			return err
		}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		metrics, err := io.ReadAll(response.Body)
		if err == nil && !strings.Contains(string(metrics), want) {
			return errors.New("the link is still active")
		}
		return err
	})
}
