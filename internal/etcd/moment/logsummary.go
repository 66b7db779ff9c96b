package moment

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/raftguard/raftguard/internal/order"
	"github.com/raftguard/raftguard/membership"
)

// A logSummary is what all the logs show together. The zero logSummary is that of no log.
type logSummary struct {
	views []*logView // the oldest first
	end   time.Time
	// isLatest says that no status or proof is of a later moment.
	isLatest bool

	members map[membership.ID]membership.Role // a role is zero if it is not shown
	// hasConfiguration says that those are from a list, which whole says is the current one.
	hasConfiguration bool
	whole            bool
	added            []membership.ID
	removed          []membership.ID
	// removedWriters are those whose own log says that they were removed.
	removedWriters []membership.ID

	latest    map[membership.ID]peerView // the last word on each member
	leader    membership.ID
	positions map[membership.ID]logEnd
	versions  map[membership.ID]string
	alarms    []membership.Alarm
}

// summariseLogs weighs the members' views against each other.
func (p *picking) summariseLogs() {
	l := &p.log
	l.views = slices.SortedFunc(maps.Values(p.transcript.logs.views), func(a, b *logView) int { return cmp.Compare(a.last.order, b.last.order) })
	slices.SortStableFunc(l.views, func(a, b *logView) int { return a.last.time.Compare(b.last.time) })
	for _, v := range l.views {
		l.end = v.last.time
	}
	for _, seen := range p.transcript.errors {
		if seen.Time.After(l.end) {
			l.end = seen.Time
		}
	}
	if len(l.views) == 0 {
		return
	}
	p.keepOneCluster()
	for _, v := range l.views {
		p.ClusterID = cmp.Or(p.ClusterID, v.cluster)
	}
	l.findMembers()
	l.findLatestWords()
	l.findLeader()
	l.findPositions()
	l.findAlarms()
}

// keepOneCluster sets aside the logs of every cluster but one, and says so.
func (p *picking) keepOneCluster() {
	l := &p.log
	main := l.bestView()
	// With etcdctl's output at hand, that says which cluster is meant.
	isOther := func(v *logView) bool { return p.isForeign(v, main) }
	var strangers []membership.ID
	seenOther := false
	for _, v := range l.views {
		if isOther(v) && !l.wasReplaced(v) {
			seenOther = true
			strangers = append(strangers, v.writer)
		}
	}
	l.views = slices.DeleteFunc(l.views, isOther)
	for _, v := range l.views {
		// A mismatch repeats several times a second for as long as it lasts.
		if v.otherClusterAt.order == 0 || l.end.Sub(v.otherClusterAt.time) > time.Minute {
			continue
		}
		seenOther = true
		for id, peer := range v.peers {
			if peer.state == peerInOtherCluster {
				strangers = append(strangers, id)
			}
		}
	}
	if !seenOther {
		return
	}
	strangers = slices.Compact(slices.Sorted(slices.Values(strangers)))
	without := ""
	if len(strangers) > 0 {
		without = "; the answer is about the one without " + membership.Cluster{}.Describe(strangers...)
	}
	p.FindTwoClusters(strangers, "the logs show two cluster IDs, or members with none in common%s", without)
}

// isForeign reports whether a view is of another cluster than the one meant.
func (p *picking) isForeign(v, main *logView) bool {
	if list := p.transcript.lists.latest; list != nil {
		otherID := compareIfKnown(v.cluster, p.transcript.cluster) != 0
		return otherID || v.members.roles != nil && !sharesKey(v.members.roles, list.rows)
	}
	otherID := compareIfKnown(v.cluster, cmp.Or(p.transcript.cluster, main.cluster)) != 0
	return otherID || v.members.roles != nil && main.members.roles != nil && !sharesKey(v.members.roles, main.members.roles)
}

// wasReplaced reports whether a view ended before another was born. A host's
// journal keeps the log of a cluster that has since been wiped.
func (l *logSummary) wasReplaced(v *logView) bool {
	return slices.ContainsFunc(l.views, func(other *logView) bool { return other.bornAt.after(v.last) })
}

func sharesKey[A, B any](a map[membership.ID]A, b map[membership.ID]B) bool {
	for id := range a {
		if _, found := b[id]; found {
			return true
		}
	}
	return false
}

// bestView returns the view whose member list is the most recent, or else the last.
func (l *logSummary) bestView() *logView {
	return slices.MaxFunc(l.views, func(a, b *logView) int {
		inOneCluster := compareIfKnown(a.cluster, b.cluster) == 0
		switch {
		case !inOneCluster && l.wasReplaced(a) != l.wasReplaced(b):
			return order.FalseFirst(l.wasReplaced(b), l.wasReplaced(a))
		case !inOneCluster:
			return cmp.Or(cmp.Compare(len(a.members.roles), len(b.members.roles)), a.last.compare(b.last))
		}
		// Time comes last, because a member that was away prints an old list when it starts.
		return cmp.Or(
			order.FalseFirst(a.members.roles != nil, b.members.roles != nil),
			order.FalseFirst(!a.removed, !b.removed),
			compareIfKnown(a.logTerm, b.logTerm),
			a.members.at.compare(b.members.at),
			a.last.compare(b.last),
		)
	})
}

func (l *logSummary) findMembers() {
	if len(l.views) == 0 {
		return
	}
	best := l.bestView()
	l.members = map[membership.ID]membership.Role{}
	maps.Copy(l.members, best.members.roles)
	l.hasConfiguration = best.members.roles != nil
	// The list from before a restart may have changed since.
	l.whole = best.members.isSettled(l.end) && !best.removed
	for _, v := range l.views {
		l.added = slices.AppendSeq(l.added, maps.Keys(v.members.details))
		if best.members.roles == nil {
			l.addHeard(v)
		}
	}
	// A voter that the list lacks shows that the list is too old.
	if slices.ContainsFunc(best.members.round.targets, func(id membership.ID) bool { return l.members[id] != membership.Voter }) {
		l.whole = false
	}

	// A removal is for good, though a member that was killed may forget it, and
	// ask the removed one for votes again. Only a new cluster uses an ID again.
	for _, v := range l.views {
		for id, at := range v.members.removed {
			if at.after(best.bornAt) {
				l.removed = append(l.removed, id)
			}
		}
		if v.removed && v.writer != 0 && v.last.after(best.bornAt) {
			l.removed = append(l.removed, v.writer)
			l.removedWriters = append(l.removedWriters, v.writer)
		}
	}
	for _, id := range l.removed {
		delete(l.members, id)
	}
}

// addHeard is for logs that show no list: some of the members are better than none.
func (l *logSummary) addHeard(v *logView) {
	for id, role := range v.members.replayed {
		l.members[id] = cmp.Or(l.members[id], role)
	}
	for id, role := range v.members.heard {
		if l.members[id] != membership.Voter {
			l.members[id] = cmp.Or(role, l.members[id])
		}
	}
}

// findLatestWords keeps, of each member, the latest line by it or about it.
func (l *logSummary) findLatestWords() {
	l.latest = map[membership.ID]peerView{}
	l.versions = map[membership.ID]string{}
	offer := func(id membership.ID, word peerView) {
		if word.at.after(l.latest[id].at) {
			l.latest[id] = word
		}
	}
	for _, v := range l.views {
		if v.writer != 0 {
			own := peerView{state: peerAlive, at: v.last}
			if v.stopped || v.removed {
				own.state = peerInactive // it may have been started again
			}
			offer(v.writer, own)
			l.versions[v.writer] = cmp.Or(v.version, l.versions[v.writer])
		}
		for id, peer := range v.peers {
			word := *peer
			if own := l.ownView(id); word.state == peerRejects && own != nil && !own.stopped {
				word.state = peerAlive
			}
			if !l.restartedSince(v, peer.at) {
				offer(id, word)
			}
		}
	}
}

// findAlarms takes them from the latest log, since every member logs each one.
func (l *logSummary) findAlarms() {
	for _, v := range l.views {
		l.alarms = slices.Collect(maps.Keys(v.alarms))
	}
	for _, v := range l.views {
		if v.outOfSpaceAt.order > 0 && l.end.Sub(v.outOfSpaceAt.time) < errorLifetime {
			l.alarms = append(l.alarms, membership.Alarm{Member: v.writer, Type: membership.NoSpace})
		}
	}
}

// restartedSince reports whether a view's writer has started again, in another
// file, since it saw something. A view of no known writer may be anyone's.
func (l *logSummary) restartedSince(v *logView, seen instant) bool {
	return slices.ContainsFunc(l.views, func(other *logView) bool {
		return (v.writer == 0 || v.writer == other.writer) && other.startedAt.after(seen)
	})
}

// findLeader believes only writers that still run: the log of a leader that was
// killed ends with itself as the leader.
func (l *logSummary) findLeader() {
	var latest *logView
	for _, v := range l.views {
		if v.leader == 0 || l.latest[v.writer].state != peerAlive || l.ownView(v.writer) != v {
			continue
		}
		if latest == nil || cmp.Or(cmp.Compare(v.logTerm, latest.logTerm), v.leaderAt.compare(latest.leaderAt)) > 0 {
			latest = v
		}
	}
	if latest == nil {
		return
	}
	own := l.ownView(latest.leader)
	steppedDown := own != nil && own.leaderless && own.leaderAt.after(latest.leaderAt)
	if l.latest[latest.leader].state == peerAlive && !steppedDown {
		l.leader = latest.leader
	}
}

// ownView returns a member's latest log, or nil.
func (l *logSummary) ownView(id membership.ID) (own *logView) {
	for _, v := range l.views {
		if v.writer == id {
			own = v
		}
	}
	return own
}

// findPositions keeps the ends of the logs that cannot have grown since.
func (l *logSummary) findPositions() {
	l.positions = map[membership.ID]logEnd{}
	if l.leader != 0 {
		return
	}
	var lastLed instant
	for _, v := range l.views {
		if v.electedAt.after(lastLed) {
			lastLed = v.electedAt
		}
	}
	for _, v := range l.views {
		for id, peer := range v.peers {
			if peer.end != nil && peer.endAt.after(lastLed) && l.latest[id].state == peerAlive {
				l.positions[id] = *peer.end
			}
		}
	}
	for _, v := range l.views {
		if v.end != nil && v.last.compare(lastLed) >= 0 && l.latest[v.writer].state == peerAlive {
			l.positions[v.writer] = *v.end
		}
	}
}

// isLaterThan compares the logs with the answers that show a leader: by term, then
// index, then place in the input. etcdctl prints no time.
func (l *logSummary) isLaterThan(asked position, lastAsked int) bool {
	var logged position
	for _, v := range l.views {
		logged.term = max(logged.term, v.logTerm)
		if v.end != nil {
			logged.index = max(logged.index, v.end.index)
		}
	}
	return cmp.Or(logged.compare(asked), cmp.Compare(l.lastLine(), lastAsked)) > 0
}

// lastLine returns the place in the input where the logs end.
func (l *logSummary) lastLine() (order int) {
	for _, v := range l.views {
		order = max(order, v.last.order)
	}
	return order
}

// isLeaderless reports whether a member's own log ends without a leader.
func (l *logSummary) isLeaderless(id membership.ID) bool {
	own := l.ownView(id)
	return own != nil && own.leaderless && l.latest[id].state == peerAlive
}

// showsLeaderLost reports whether a voter's log ends without a leader, in a term
// that dates it, and no other log has one.
func (l *logSummary) showsLeaderLost() bool {
	return l.leader == 0 && slices.ContainsFunc(l.views, func(v *logView) bool {
		return v.logTerm > 0 && l.isLeaderless(v.writer) && l.members[v.writer] != membership.Learner
	})
}
