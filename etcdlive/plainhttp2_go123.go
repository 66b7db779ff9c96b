//go:build !go1.24

package etcdlive

import (
	"context"
	"net"
	"net/http"
)

// plainHTTP2 returns nil: Go 1.23 speaks HTTP/2 only over TLS.
func plainHTTP2(func(context.Context, string, string) (net.Conn, error)) *http.Transport { return nil }
