package harness

import (
	"context"
	"io"
	"net"
	"strings"

	"github.com/stretchr/testify/require"
)

// CutOff ends every peer connection to a member of a Relayed cluster, for good.
// Peers dial each other, so a link is cut only once both its ends are.
func (m *Member) CutOff() { m.cut() }

// relay passes connections from the advertised peer URL to the real one.
func (m *Member) relay() {
	t := m.cluster.t
	listener, err := net.Listen("tcp", strings.TrimPrefix(m.PeerURL, "http://"))
	require.NoError(t, err)
	ctx, cut := context.WithCancel(t.Context())
	m.cut = cut
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			outer, err := listener.Accept()
			if err != nil {
				return
			}
			inner, err := net.Dial("tcp", strings.TrimPrefix(m.listenPeerURL, "http://"))
			if err != nil {
				_ = outer.Close()
				continue
			}
			go pipe(ctx, inner, outer)
			go pipe(ctx, outer, inner)
		}
	}()
}

func pipe(ctx context.Context, to, from net.Conn) {
	defer context.AfterFunc(ctx, func() { _ = from.Close() })()
	_, _ = io.Copy(to, from) // either end may go at any time
	_, _ = to.Close(), from.Close()
}
