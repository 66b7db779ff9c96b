package read

import (
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/evidence"
)

// CauseOf turns the text of a failed call into its cause. It is the one place
// where such text is read.
func CauseOf(text string) evidence.Cause {
	text = strings.ToLower(text)
	switch {
	case saysNothingOfLiveness(text):
		return evidence.Unexplained
	case containsAny(text, "connection refused", "actively refused", "server stopped"):
		return evidence.Refused
	case strings.Contains(text, "etcdserver: "):
		return evidence.Unexplained // even "request timed out" comes from a server that runs
	case containsAny(text, "deadline exceeded", "no route to host", "unreachable", "i/o timeout", "timed out", "host is down"):
		return evidence.Silent
	}
	return evidence.Unexplained
}

// saysNothingOfLiveness reports whether an error, in lower case, lies with the
// caller, or is one that only a live server gives.
func saysNothingOfLiveness(text string) bool {
	// A frozen server accepts the connection, and then lets the handshake time out.
	frozen := strings.Contains(text, "handshake failed: context deadline exceeded") ||
		strings.Contains(text, "server preface") && strings.Contains(text, "i/o timeout")
	return !frozen && containsAny(text,
		"x509:", "tls:", "certificate", "authentication", "permission denied", "permissiondenied", "unauthenticated",
		"user name", "auth token", "server preface", "not supported for learner", "too many requests", "context canceled",
	)
}
