package read

import (
	"cmp"
	"net"
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/cause"
	"github.com/raftguard/raftguard/internal/etcd/known"
	"github.com/raftguard/raftguard/internal/etcd/moment"
)

// This file reads why a connection between two members failed, and whom that is about.

// maxAddress is the length of a host name and a port, and a bound on what is kept.
const maxAddress = 300

func readCause(fields string, e *moment.LogEvent) { readLinkError(field(fields, `"error":"`), e) }

// readLinkError takes a failed dial or handshake. A broken read says nothing of why.
func readLinkError(text string, e *moment.LogEvent) {
	_, dialed, isDial := strings.Cut(text, "dial tcp")
	// It goes on with " ADDRESS: why", or with ": lookup NAME on RESOLVER: why".
	address, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(dialed, ": lookup"), " "), " ")
	if len(address) <= maxAddress {
		e.Address = strings.TrimSuffix(address, ":")
	}
	switch {
	case strings.Contains(text, "connection refused") && !strings.Contains(text, "lookup "):
		e.Cause = cause.Refused
	case !isDial && known.FindBetweenPeers(text) != nil:
		e.Cause = cause.Certificate
	// A name that does not resolve is like a missing route.
	case isDial && containsAny(text, "i/o timeout", "no route to host", "unreachable", "timed out", "no such host", "host is down"):
		e.Cause = cause.Silent
	}
}

// peerErrorIn returns the error of a record that tells of another member, and that member.
func peerErrorIn(r record, e *moment.LogEvent) (*known.Error, moment.Subject) {
	switch {
	case e.Cause == cause.Certificate:
		return known.FindBetweenPeers(r.message + r.fields), moment.Subject{ID: e.Peer}
	case r.message == "failed to get cluster response", strings.HasPrefix(r.message, "could not get cluster response from "):
		return joinersErrorIn(r)
	case !strings.HasPrefix(r.message, "rejected "):
		return nil, moment.Subject{}
	case strings.HasSuffix(r.message, " it was removed"):
		p := phraseOf(r.message)
		p.skipPast("from peer ")
		return known.Find(r.message), moment.Subject{ID: max(p.idBefore(" "), idField(r.fields, `"remote-peer-id-from":"`))}
	}
	// Up to 3.5.9 the line does not say which port it was. Only a peer port checks
	// where a connection comes from.
	text := r.message + r.fields
	find := known.FindOnAnyPort
	switch {
	case strings.HasSuffix(r.message, " on client endpoint"):
		return nil, moment.Subject{}
	case strings.HasSuffix(r.message, " on peer endpoint"), strings.Contains(text, "does not match any of DNSNames"):
		find = known.FindBetweenPeers
	}
	_, from, _ := strings.Cut(r.message, `from "`)
	from, _, _ = strings.Cut(from, `"`)
	host, _, _ := net.SplitHostPort(from + field(r.fields, `"remote-addr":"`)) // empty if the line is cut
	return find(text), moment.Subject{Text: nameIn(host)}
}

// joinersErrorIn reads why a peer did not give its members, and at which address.
func joinersErrorIn(r record) (*known.Error, moment.Subject) {
	text := r.message + r.fields
	_, afterScheme, _ := strings.Cut(text, "://")
	address := mentionPattern().FindString(afterScheme)
	return cmp.Or(known.FindBetweenPeers(text), known.ByCode(known.NoAnswerToJoiner)), moment.Subject{Text: nameIn(address)}
}
