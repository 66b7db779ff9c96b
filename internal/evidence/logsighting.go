package evidence

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// The rules here join what the logs show to the other facts.

// A loggedState is what the logs say of a member.
type loggedState uint8

const (
	notLogged loggedState = iota
	loggedUp
	loggedLeaderless // up, and its own log shows no leader
	loggedDown
	loggedInDoubt // its link broke, and nothing says why
)

// logIsLatest compares the logs with the statuses and proofs: by term, then
// index, then place in the input. etcdctl prints no time.
func (w *weighing) logIsLatest() bool {
	var logged, asked position
	lastLogged, lastAsked := 0, 0
	for _, v := range w.log.views {
		logged.term = max(logged.term, v.logTerm)
		if v.end != nil {
			logged.index = max(logged.index, v.end.index)
		}
		lastLogged = max(lastLogged, v.last.order)
	}
	for _, r := range w.facts.statuses.latest {
		if r.status != nil && r.status.HasLeader {
			asked.term = max(asked.term, r.status.Term)
			asked.index = max(asked.index, r.status.position().index)
			lastAsked = max(lastAsked, r.order)
		}
	}
	for _, r := range w.facts.proofs.latest {
		if r.outcome == Passed {
			lastAsked = max(lastAsked, r.order)
		}
	}
	return cmp.Or(logged.compare(asked), cmp.Compare(lastLogged, lastAsked)) > 0
}

// takeLog takes the members from the logs.
func (w *weighing) takeLog() {
	w.result.Historic = true
	for id, role := range w.log.members {
		// Nothing in a log shows that a member has never started.
		w.rows[id] = Member{ID: id, Role: role, Started: true}
		if role == 0 {
			w.gap("the log does not show which members are learners")
		}
	}
	for _, id := range w.log.removed {
		if id != 0 {
			w.state.Removed = append(w.state.Removed, id)
		}
	}
	if !w.log.whole {
		w.gap("the log may end during a start, or has neither a configuration line nor a whole round of vote requests")
	}
}

// addLogDetails adds names and URLs, and says whose view the logs are.
func (w *weighing) addLogDetails() {
	w.state.Removed = slices.DeleteFunc(w.state.Removed, func(id membership.ID) bool { return w.rows[id].ID == id })
	var writers []string
	for _, v := range slices.Backward(w.log.views) {
		w.addDetails(Member{ID: v.writer, Name: v.name})
		for _, id := range sortedIDs(v.members.details) {
			w.addDetails(v.members.details[id])
		}
	}
	for _, v := range w.log.views {
		if v.hasCutLines {
			w.note("some lines of the log are cut short, and are set aside; save it to a file, or use journalctl --no-pager")
		}
		if v.writer != 0 && w.log.ownView(v.writer) == v && len(writers) < maxNotes {
			writers = append(writers, w.name(v.writer)+asOf(v.last.time))
		}
	}
	switch {
	case len(writers) > 0:
		w.note("the log gives the view of %s", strings.Join(writers, ", and of "))
	case len(w.log.views) > 0:
		w.note("no line of the log says which member wrote it")
	}

	if (w.list != nil || len(w.facts.disks) > 0) && w.log.whole && w.logHasOtherVoters() {
		if w.log.isLatest {
			w.gap("the log shows other voters than the member list does")
		} else {
			w.note("the log shows other voters than the member list does, and is the older")
		}
	}
}

func asOf(t time.Time) string {
	if t.IsZero() {
		return " as of its last line"
	}
	// The zone is left out, because the text form of the log has none.
	return " as of " + t.Format(time.DateTime)
}

func (w *weighing) logHasOtherVoters() bool {
	for id, row := range w.rows {
		if row.Role != membership.Learner && w.log.members[id] != membership.Voter {
			return true
		}
	}
	for id, role := range w.log.members {
		row, listed := w.rows[id]
		if role == membership.Voter && (!listed || row.Role == membership.Learner) {
			return true
		}
	}
	return false
}

// addLogSightings adds the logs' word on each member. If they are the later, their
// bad news outdates a status or a proof. Their good news never replaces one.
func (w *weighing) addLogSightings() {
	if len(w.log.views) == 0 {
		return
	}
	if !w.log.isLatest {
		w.note("the log is older than the statuses or health checks, so it says nothing of who is up")
		return
	}
	leaderLost := false
	for _, m := range w.state.Members {
		s := w.seen[m.ID]
		s.logged = w.loggedState(m.ID)
		leaderLost = leaderLost || s.logged == loggedLeaderless && m.Role.Votes() && w.log.leader == 0
	}
	for _, m := range w.state.Members {
		s := w.seen[m.ID]
		lookedWell := s.passed() || s.status() != nil && !s.status().NoLeader
		if lookedWell && (leaderLost || s.logged == loggedDown || s.logged == loggedInDoubt) {
			w.note("the log is later than the status or health check of %v, and shows trouble, so that is set aside", m)
			s.answer = nil
			s.proof = nil
		}
	}
	w.proofPassed = w.proofPassed && !leaderLost
}

func (w *weighing) loggedState(id membership.ID) loggedState {
	switch w.log.latest[id].state {
	case peerAlive:
		if own := w.log.ownView(id); own != nil && own.leaderless {
			return loggedLeaderless
		}
		return loggedUp
	case peerRefuses:
		return loggedDown
	case peerSilent:
		if w.silentMayBeQuorum() {
			w.note("the log shows no answer from %s, but enough voters are silent to be a quorum of their own, so it may be the writer that is cut off", w.name(id))
			return loggedInDoubt
		}
		return loggedDown
	case peerInactive, peerInOtherCluster:
		return loggedInDoubt
	case peerUnseen:
	}
	return notLogged
}

// silentMayBeQuorum reports whether the voters that time out could be well, on
// the other side of a partition. A refused connection, in contrast, is an answer
// from the member's own host.
func (w *weighing) silentMayBeQuorum() bool {
	voters, silent := 0, 0
	for _, m := range w.state.Members {
		if !m.Role.Votes() {
			continue
		}
		voters++
		if w.log.latest[m.ID].state == peerSilent {
			silent++
		}
	}
	return w.state.Incomplete || silent >= quorum.Majority(voters)
}
