package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"
)

// FreeURL returns a loopback URL on which nothing listens, and which no other
// user of this package gets until the test ends, even in another process.
func FreeURL(t testing.TB, secure bool) string {
	t.Helper()
	scheme := "http"
	if secure {
		scheme = "https"
	}
	var err error
	for range 1000 {
		// Below the ephemeral range, so that no client takes the port of a member
		// that is down for a moment.
		address := fmt.Sprint("127.0.0.1:", 10000+rand.IntN(20000))
		err = reserve(t, address)
		if err == nil {
			return scheme + "://" + address
		}
	}
	t.Fatal("no port is free:", err)
	return ""
}

// reserve holds an abstract socket that is named after the address. Only one
// process can, and the kernel frees it even if that process crashes.
func reserve(t testing.TB, address string) error {
	lock, err := net.Listen("unix", "@raftguard-harness-"+address)
	if err != nil {
		return err
	}
	t.Cleanup(func() { _ = lock.Close() })
	// A child that is started meanwhile would hold the port until it has run its program.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}
