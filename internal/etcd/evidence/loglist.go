package evidence

import (
	"slices"
	"strings"
	"time"

	"github.com/raftguard/raftguard/membership"
)

// The rules here join who the logs say the members are to the other facts.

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
		if v.hasOlderLines {
			w.note("some lines of the log are dated before those above them, and are set aside; give it oldest first")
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

	if (w.list != nil || len(w.facts.disks) > 0) && w.logHasOtherMembers() {
		if w.log.isLatest {
			w.gap("the log shows other members than the list does")
		} else {
			w.note("the log shows other members than the list does, and is the older")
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

// logHasOtherMembers reports whether the log has a removal, an addition or a
// configuration that the list does not show.
func (w *weighing) logHasOtherMembers() bool {
	if !w.facts.showsALeader() {
		// Nothing can be allowed then, and a stray line should not hide an outage.
		return w.log.whole && w.logHasOtherVoters()
	}
	isListed := func(id membership.ID) bool { return w.rows[id].ID == id && id != 0 }
	isNew := func(id membership.ID) bool {
		return !isListed(id) && !slices.Contains(w.log.removed, id) && w.facts.changes[id].Action != Removed
	}
	return slices.ContainsFunc(w.log.removed, isListed) || slices.ContainsFunc(w.log.added, isNew) ||
		w.log.hasConfiguration && w.logHasOtherVoters()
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
