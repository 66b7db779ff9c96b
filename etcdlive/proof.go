package etcdlive

import (
	"context"
	"errors"
	"strings"
	"time"
)

// An outcome is what came of the barrier, or of a member's proof.
// Of two outcomes for one member, the later in this list counts.
type outcome uint8

const (
	notTried outcome = iota // or it cannot be had here, as for want of a permission
	readOnly                // a read passed with no barrier before it, which shows a quorum but not the member's disk
	passed
	failed
)

// outcomeOf tells a call that raft could not serve from one that was never put
// to raft. Whatever is not known to be the second is the first.
func outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return passed
	case isAny(err, ErrDenied, errCommonName, errNotServed, errNotEtcd, errRedirect, errLearner, errCorrupt):
		return notTried
	}
	return failed
}

// retryPause lies between two tries of something that is about to pass.
const retryPause = 20 * time.Millisecond

// prove waits for the barrier, and then reads through a member.
func (l *look) prove(ctx context.Context, p *port) outcome {
	barrier := p.barrier.wait()
	if barrier == failed {
		return failed
	}
	if barrier == notTried && p.first.Leader == 0 {
		return notTried // the read would only wait out the time-out
	}
	ctx, cancel := context.WithTimeout(ctx, l.session.config.Timeout)
	defer cancel()
	read := p.readAsVoter
	if p.first.IsLearner {
		read = func(ctx context.Context) error { return l.readAsLearner(ctx, p) }
	}
	return afterBarrier(barrier, outlastElection(ctx, read))
}

// afterBarrier returns what a read proves, given the barrier before it.
func afterBarrier(barrier outcome, readErr error) outcome {
	read := outcomeOf(readErr)
	if read == passed && barrier != passed {
		return readOnly
	}
	return read
}

// outlastElection repeats a read that etcd gave up on because leadership moved.
func outlastElection(ctx context.Context, read func(context.Context) error) error {
	for {
		err := read(ctx)
		if !isAny(err, errElection, errNoLeader) || !sleep(ctx, retryPause) {
			return err
		}
	}
}

func (p *port) readAsVoter(ctx context.Context) error {
	var reply headerOnly
	err := p.call(ctx, readRequest, &reply)
	switch {
	case isAny(err, errNotPermitted, errNoUser):
		return nil // etcd checks the permission after it has waited for raft
	case err == nil && reply.Header != p.first.Header:
		return errNotEtcd // or a load balancer chose another member
	}
	return err
}

// readAsLearner tries the reads that a learner serves, best first. It refuses
// the one that voters get.
func (l *look) readAsLearner(ctx context.Context, p *port) error {
	for _, read := range []func(context.Context, *port) error{l.readReadiness, l.readHealth, l.readAtPeerURL} {
		err := read(ctx, p)
		// A port that serves gRPC alone hangs up on a request that is not HTTP/2.
		noHTTP := p.grpc && errors.Is(err, errBroken)
		if outcomeOf(err) != notTried && !noHTTP {
			return err
		}
	}
	return l.awaitApplied(ctx, p)
}

// readReadiness uses a check that ignores alarms. etcd has it from 3.4.29 and 3.5.11.
func (l *look) readReadiness(ctx context.Context, p *port) error {
	answer, err := l.session.get(ctx, p.url, "/readyz/linearizable_read")
	if err == nil && strings.TrimSpace(string(answer.body)) != "ok" {
		return errNotEtcd
	}
	return err
}

var errUnhealthy = errors.New("its health check fails")

func (l *look) readHealth(ctx context.Context, p *port) error {
	hasAlarm := strings.Contains(strings.Join(p.first.Errors, " "), "alarm:")
	if hasAlarm && strings.HasPrefix(p.first.Version, "3.4.") {
		return errNotServed // it cannot be told to ignore the alarm, so it would fail in any case
	}
	answer, err := l.session.get(ctx, p.url, "/health?exclude=NOSPACE&exclude=CORRUPT")
	if err != nil {
		return err
	}
	var reply struct{ Health string }
	err = decodeJSON(answer.body, &reply)
	switch {
	case err == nil && reply.Health == "true":
		return nil
	case err == nil && reply.Health == "false":
		return errUnhealthy
	}
	return errNotEtcd
}

// readAtPeerURL reads through the learner's peer port, if that is open to us.
func (l *look) readAtPeerURL(ctx context.Context, p *port) error {
	// Most peer ports are closed to clients, so see first that this one answers.
	quick, cancel := context.WithTimeout(ctx, headStart(l.session.config.Timeout))
	defer cancel()
	for _, url := range baseURLs(l.member(p.first.Header.MemberID).PeerURLs) {
		list, err := l.session.peerList(quick, url)
		if err == nil && list.Header.ClusterID == p.first.Header.ClusterID {
			return l.session.peerRead(ctx, url)
		}
	}
	return errNotServed
}

// awaitApplied is the last resort for a learner: it must at least apply the
// barrier. That does not show that its replies arrive, so it can fail but not pass.
func (l *look) awaitApplied(ctx context.Context, p *port) error {
	if p.barrier.outcome != passed {
		return errNotServed
	}
	target, err := p.barrier.via.status(ctx)
	for err == nil {
		var learner status
		learner, err = p.client.status(ctx)
		if err == nil && learner.RaftAppliedIndex >= target.RaftIndex {
			return errNotServed
		}
		sleep(ctx, retryPause)
	}
	return err
}
