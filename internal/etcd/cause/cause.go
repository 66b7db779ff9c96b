// Package cause says what the text of an error means for the member that was
// called. It is the one place where such text is read, for pastes, for logs and
// for a live cluster's replies.
package cause

import "strings"

// A Cause is why a call failed. The zero Cause is [Unexplained].
type Cause uint8

// The values of [Cause].
const (
	Unexplained Cause = iota

	// Nothing answered.
	Refused // the host is there, and nothing listens
	Silent  // a time-out, or no route to the host

	// The fault lies with the caller.
	Cancelled
	Certificate
	CommonName // with authentication on, the gateway rejects a certificate that has one
	AuthOff
	NoUser
	NotPermitted // etcd finds this out only after the read has gone through raft
	BadLogin

	// etcd runs, and could not serve the call.
	Learner
	Corrupt
	NoLeader
	Election
	Overloaded
	TimedOut
	Stopping
)

// phrases is read from the top, in lower case.
var phrases = []struct {
	cause Cause
	anyOf []string
}{
	// A frozen server accepts the connection, and then lets the handshake time out.
	{Silent, []string{"handshake failed: context deadline exceeded"}},
	{CommonName, []string{"commonname"}},
	{Certificate, []string{"x509:", "tls:", "certificate", "authentication handshake"}},
	{AuthOff, []string{"authentication is not enabled"}},
	{NoUser, []string{"etcdserver: user name is empty"}},
	{NotPermitted, []string{"etcdserver: permission denied"}},
	{BadLogin, []string{"authentication", "unauthenticated", "permission denied", "permissiondenied", "user name", "auth token", "auth store is old"}},
	{Cancelled, []string{"context canceled"}},
	{Learner, []string{"not supported for learner"}},
	{Corrupt, []string{"corrupt cluster"}},
	{NoLeader, []string{"no leader"}},
	{Election, []string{"leader changed"}},
	{Overloaded, []string{"too many requests"}},
	{TimedOut, []string{"request timed out"}},
	{Stopping, []string{"server stopped"}},
	{Refused, []string{"connection refused", "actively refused"}},
	{Unexplained, []string{"etcdserver: "}}, // whatever it is, it comes from a server that runs
	{Silent, []string{"i/o timeout"}},
	{Certificate, []string{"server preface"}}, // a server hangs up so on a client without TLS
	{Silent, []string{"deadline exceeded", "no route to host", "unreachable", "timed out", "host is down"}},
}

// Of returns the cause that an error's text names.
func Of(text string) Cause {
	text = strings.ToLower(text)
	for _, row := range phrases {
		for _, phrase := range row.anyOf {
			if strings.Contains(text, phrase) {
				return row.cause
			}
		}
	}
	return Unexplained
}

// IsSilence reports whether nothing answered.
func (c Cause) IsSilence() bool { return c == Refused || c == Silent }

// IsCallers reports whether the fault lies with the caller, and so says nothing
// of the member.
func (c Cause) IsCallers() bool { return c >= Cancelled && c <= BadLogin }

// IsTrouble reports whether the cause shows that a member, or all of them, is unwell.
func (c Cause) IsTrouble() bool { return c.IsSilence() || c >= NoLeader }
