//go:build go1.24

package etcdlive

import (
	"context"
	"net"
	"net/http"
)

// plainHTTP2 returns a transport that speaks HTTP/2 without TLS, as gRPC does.
func plainHTTP2(dial func(context.Context, string, string) (net.Conn, error)) *http.Transport {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Transport{DialContext: dial, Protocols: protocols, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes}
}
