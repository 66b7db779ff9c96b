package cli_test

import (
	"bytes"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// firstBytes listens on loopback, and hands over what its first client sends first.
func firstBytes(t *testing.T) (address string, sent <-chan []byte) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	first := make(chan []byte, 1)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_ = listener.Close()
		buffer := make([]byte, 4096)
		n, _ := conn.Read(buffer)
		_ = conn.Close()
		first <- buffer[:n]
	}()
	return listener.Addr().String(), first
}

func TestTLSIsUsedWhereEtcdctlUsesIt(t *testing.T) {
	for name, tc := range map[string]struct {
		scheme string
		args   []string
		env    map[string]string
		tls    bool
	}{
		"by default":                 {},
		"secure, by variable":        {env: map[string]string{"ETCDCTL_INSECURE_TRANSPORT": "false"}, tls: true},
		"secure, by flag":            {args: []string{"--insecure-transport=0"}, tls: true},
		"unverified, by variable":    {env: map[string]string{"ETCDCTL_INSECURE_SKIP_TLS_VERIFY": "true"}, tls: true},
		"unverified, by flag":        {args: []string{"--insecure-skip-tls-verify"}, tls: true},
		"the flag over the variable": {args: []string{"--insecure-transport"}, env: map[string]string{"ETCDCTL_INSECURE_TRANSPORT": "false"}},
		"http over the flag":         {scheme: "http://", args: []string{"--insecure-transport=false"}},
		"https over the flag":        {scheme: "https://", args: []string{"--insecure-transport"}, tls: true},
	} {
		t.Run(name, func(t *testing.T) {
			address, sent := firstBytes(t)
			code, _, _ := call{env: tc.env}.run(append(tc.args, "status", "--user", "root:secret", "--endpoints", tc.scheme+address)...)
			require.Equal(t, 2, code)
			handshake := []byte{0x16, 0x03}
			assert.Equal(t, tc.tls, bytes.HasPrefix(<-sent, handshake))
		})
	}
}

// A typing mistake must not fall back on clear text.
func TestBadTransportSettings(t *testing.T) {
	address, sent := firstBytes(t)
	for variable, want := range map[string]string{
		"ETCDCTL_INSECURE_TRANSPORT":       "--insecure-transport, or ETCDCTL_INSECURE_TRANSPORT, must be true or false",
		"ETCDCTL_INSECURE_SKIP_TLS_VERIFY": "must be true or false",
		"ETCDCTL_DIAL_TIMEOUT":             "--dial-timeout must be a duration",
	} {
		code, _, stderr := call{env: map[string]string{variable: "no"}}.run("status", "--endpoints", address)
		assert.Equal(t, 2, code)
		assert.Contains(t, stderr, want)
	}
	assert.Empty(t, sent)
}
