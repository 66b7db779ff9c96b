package etcdlive

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/raftguard/raftguard/internal/text"
)

// This file turns whatever went wrong with a call into one of the causes below.
// Nothing else looks at an error's text. No words of a server's are passed on,
// because a server could repeat a password.

// Nothing answered.
var (
	errNoConnection = errors.New("no connection") // refused, unreachable, or not made in time
	errHung         = errors.New("no answer: timed out")
)

// Something answered, but not as etcd does.
var (
	errBroken    = errors.New("the connection broke, as it does when the scheme is wrong or a client certificate is missing")
	errHungUp    = fmt.Errorf("%w", errBroken) // the same, just after a TLS handshake
	errTLS       = errors.New("TLS failed")
	errNotServed = errors.New("it serves neither etcd's JSON gateway nor gRPC")
	errNotEtcd   = errors.New("its reply is not etcd's")
	errRedirect  = errors.New("it answers with a redirect, which is not followed")
	errTooLarge  = errors.New("its reply is over 16 MiB, or has over 1,000 members")
	errNeedsGo   = errors.New("it may serve gRPC alone, which without TLS needs a program built with Go 1.24 or later")
)

// etcd answered, and turned the call down.
var (
	errCommonName   = errors.New("with authentication on, the gateway rejects a client certificate that has a common name")
	errAuthOff      = errors.New("authentication is not enabled")
	errNotPermitted = fmt.Errorf("%w: the user lacks the permission", ErrDenied)
	errNoUser       = fmt.Errorf("%w: no user is given", ErrDenied)
	errLearner      = errors.New("it is a learner, and only a voter lists the members")
	errCorrupt      = errors.New("it serves no reads during a CORRUPT alarm")
	errNoLeader     = errors.New("it has no leader")
	errElection     = errors.New("the leader changed")
	errOverloaded   = errors.New("it is too far behind to take requests")
	errTimedOut     = errors.New("its request to the other members timed out")
	errStopped      = errors.New("it is stopping")
)

// refusals give the cause for each phrase of etcd's.
var refusals = []struct {
	phrase string
	cause  error
}{
	{"CommonName", errCommonName},
	{"authentication is not enabled", errAuthOff},
	{"etcdserver: permission denied", errNotPermitted},
	{"etcdserver: user name is empty", errNoUser},
	{"invalid auth token", ErrDenied},
	{"authentication failed", ErrDenied},
	{"revision of auth store is old", ErrDenied},
	{"rpc not supported for learner", errLearner},
	{"corrupt cluster", errCorrupt},
	{"no leader", errNoLeader},
	{"leader changed", errElection},
	{"too many requests", errOverloaded},
	{"request timed out", errTimedOut},
	{"server stopped", errStopped},
}

// refusal returns the cause that a server's message names, or nil.
func refusal(message string) error {
	for _, r := range refusals {
		if strings.Contains(message, r.phrase) {
			return r.cause
		}
	}
	return nil
}

// httpFailure returns the cause of a reply whose status is not 200.
func httpFailure(code int, body []byte) error {
	switch {
	case code/100 == 3:
		return errRedirect
	case code == http.StatusNotFound, code == http.StatusMethodNotAllowed, code == http.StatusUnsupportedMediaType:
		return errNotServed
	}
	if cause := refusal(string(body)); cause != nil {
		return cause
	}
	if code == http.StatusUnauthorized || code == http.StatusForbidden {
		return ErrDenied
	}
	return fmt.Errorf("it answers with HTTP status %d", code)
}

// grpcFailure returns the cause of a reply whose gRPC status is not 0.
func grpcFailure(status, message string) error {
	if cause := refusal(message); cause != nil {
		return cause
	}
	const permissionDenied, unimplemented, unauthenticated = 7, 12, 16
	code, err := strconv.Atoi(status)
	switch {
	case err != nil:
		return errNotEtcd
	case code == unimplemented:
		return errNotServed
	case code == permissionDenied, code == unauthenticated:
		return ErrDenied
	}
	return fmt.Errorf("it answers with gRPC status %d", code)
}

// A dialError is the cause of a connection that was not made.
type dialError struct{ error }

// nobodyThere are the system's errors for an address at which nothing runs.
var nobodyThere = []error{
	syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EHOSTDOWN,
	// Windows has its own numbers for the same four.
	syscall.Errno(10061), syscall.Errno(10065), syscall.Errno(10051), syscall.Errno(10064),
}

// dialFailure tells an address at which nothing runs from a fault of this
// machine's, such as too many open files, which says nothing of the member.
func dialFailure(err error) error {
	var dns *net.DNSError
	if errors.As(err, &dns) {
		return errors.New("its name does not resolve from here")
	}
	var op *net.OpError
	if errors.As(err, &op) {
		err = op.Err // without the address, which the caller has
	}
	var timeout interface{ Timeout() bool }
	timedOut := errors.As(err, &timeout) && timeout.Timeout()
	if timedOut || isAny(err, nobodyThere...) {
		return fmt.Errorf("%w: %s", errNoConnection, printable(err))
	}
	return fmt.Errorf("it cannot be dialled: %s", printable(err))
}

// transportFailure returns the cause of an error of the HTTP client's.
func transportFailure(err error) error {
	var wrapped *url.Error
	if errors.As(err, &wrapped) {
		err = wrapped.Err
	}
	var dial dialError
	var record tls.RecordHeaderError
	switch {
	case errors.As(err, &dial):
		return dial.error
	case errors.Is(err, context.DeadlineExceeded):
		return errHung
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, &record):
		return fmt.Errorf("%w: it speaks plain HTTP", errTLS)
	case isTLS(err):
		return fmt.Errorf("%w: %s", errTLS, printable(err))
	}
	return errBroken
}

// isTLS reports whether we rejected the server's certificate, or it ours.
func isTLS(err error) bool {
	var ours *tls.CertificateVerificationError
	var theirs *net.OpError
	return errors.As(err, &ours) || errors.As(err, &theirs) && theirs.Op == "remote error"
}

// printable returns the start of an error's text, safe to print. A certificate's
// names get into such a text.
func printable(err error) string {
	return fmt.Sprintf("%.200s", text.Printable(err.Error()))
}

// isSilence reports whether err means that nothing answered.
func isSilence(err error) bool { return isAny(err, errNoConnection, errHung) }

func isAny(err error, causes ...error) bool {
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}
