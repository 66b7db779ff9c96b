package etcdlive

import (
	"context"

	"github.com/raftguard/raftguard/membership"
)

// The proofs test the leader's links. Those between followers show only in the
// followers' metrics, which take a server ten times as long as any other answer.
//
// A cut needs both its ends to show no link. So the last follower is not asked
// unless another lacks a link to it, and a healthy cluster of three is asked once.

// wantsLinks reports whether to read a member's metrics at once.
func (l *look) wantsLinks(s status) bool {
	if s.leads() || s.Leader == 0 {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	id := s.Header.MemberID
	l.followers[id] = true
	if l.lastFollower == 0 && len(l.followers) == len(l.members)-1 {
		l.lastFollower = id
	}
	return id != l.lastFollower
}

// readLastLinks reads the last follower's metrics, if they could complete a cut.
// Every other call must have ended.
func (l *look) readLastLinks(ctx context.Context) {
	missed := false
	for _, p := range l.ports {
		missed = missed || p.metrics != nil && p.metrics.id != l.lastFollower && !p.metrics.active[l.lastFollower]
	}
	for _, p := range l.ports {
		// One that failed its proof is not counted on, and may take another time-out.
		if missed && p.statusErr == nil && p.proof != failed && p.status.Header.MemberID == l.lastFollower {
			l.spawn(func() { p.metrics = l.session.metrics(ctx, p.url) })
		}
	}
	l.running.Wait()
}

// cuts returns the pairs of which neither has a link to the other. One end
// alone can show none while raft works, over the connections that the other dials.
func (s *survey) cuts() []membership.Cut {
	var linked []*sighting
	for _, m := range s.sightings {
		if m.metrics != nil && m.status != nil && m.metrics.active[m.status.Leader] {
			linked = append(linked, m)
		}
	}
	var cuts []membership.Cut
	for i, a := range linked {
		for _, b := range linked[i+1:] {
			if !a.metrics.active[b.ID] && !b.metrics.active[a.ID] {
				cuts = append(cuts, membership.Cut{membership.ID(a.ID), membership.ID(b.ID)})
			}
		}
	}
	return cuts
}
