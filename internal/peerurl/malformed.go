package peerurl

import (
	"net"
	"net/url"
	"strings"
)

// Malformed reports whether etcd cannot parse a peer URL.
func Malformed(raw string) bool {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil {
		return true
	}
	if u.Scheme == "unix" || u.Scheme == "unixs" {
		return false
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return true
	}
	_, _, err = net.SplitHostPort(u.Host)
	return err != nil || u.Path != ""
}
