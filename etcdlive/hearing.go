package etcdlive

import (
	"context"
	"slices"
	"time"

	"github.com/raftguard/raftguard/internal/etcd/moment"
)

// Two things only the leader can tell: whether a member that does not answer here
// is merely hidden from us, and whether the replies of a learner that serves no
// read arrive. Its metrics count the bytes that it receives from each member.

// replyTime is how long the members get to acknowledge an entry.
const replyTime = 250 * time.Millisecond

// askWhomTheLeaderHears does nothing if there is no such member, or if the leader's
// metrics cannot be read. Every other call must have ended.
func (l *look) askWhomTheLeaderHears(ctx context.Context) {
	ports := l.sortedPorts()
	i := slices.IndexFunc(ports, func(p *port) bool { return p.isCurrent() && p.status.leads() && l.clusters[p.clusterID()] })
	inDoubt := l.membersInDoubt()
	if i < 0 || len(inDoubt) == 0 {
		return
	}
	leader := ports[i]
	url := leader.url
	for _, p := range ports {
		if p.metrics != nil && p.metrics.id == leader.status.Header.MemberID {
			url = p.url // its separate HTTP or metrics port
		}
	}
	before := l.session.metrics(ctx, url)
	// An entry makes every member reply at once, however rare the heartbeats are.
	if before == nil || before.id != leader.status.Header.MemberID || leader.call(ctx, barrierRequest, &headerOnly{}) != nil {
		return
	}
	l.heard = map[uint64]bool{}
	for _, pause := range []time.Duration{0, replyTime} {
		sleep(ctx, pause)
		after := l.session.metrics(ctx, url)
		for _, id := range inDoubt {
			l.heard[id] = after != nil && after.id == before.id && after.received[id] > before.received[id]
		}
		if !slices.ContainsFunc(inDoubt, func(id uint64) bool { return !l.heard[id] }) {
			return
		}
	}
}

func (l *look) membersInDoubt() (ids []uint64) {
	settled := map[uint64]bool{}
	for _, p := range l.ports {
		if p.statusErr == nil && (!p.appliedBarrier || p.proof != moment.NotTried) {
			settled[p.status.Header.MemberID] = true
		}
	}
	for id, m := range l.members {
		if m.Name != "" && !settled[id] {
			ids = append(ids, id)
		}
	}
	return ids
}
