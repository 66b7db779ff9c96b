package plan

import (
	"slices"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// stopRemoved retires the members that the goal has removed and that still run.
func (w *walk) stopRemoved(g Goal) {
	s := w.cluster.State()
	// With a desired size, only the list shows who went. In an outage the list may
	// be a lagging survivor's, and lack a voter that is badly needed.
	listShowsWhoWent := g.Voters > 0 && w.cluster.Quorum().Status() == quorum.Held && !s.NoLeader

	for _, id := range sortedSet(w.Running) {
		if id == 0 || s.Member(id) != nil || g.addsID(id) {
			continue
		}
		if !listShowsWhoWent && !slices.Contains(g.Remove, id) {
			continue
		}
		removed := membership.Member{ID: id, Name: w.Names[id]}
		if s.ChangePending {
			w.record(draft{action: AwaitRemoval, member: removed})
		}
		w.record(draft{action: Stop, member: removed})
	}
}

// checkListIsOfTheRunning blocks a plan if the members that the caller runs may be
// another cluster than the one listed.
//
// Say that one of three is started again with no data, or is forced, and is the
// only one that answers. It lists itself alone. Or say that an endpoint now leads to
// a stranger's cluster. The plan would stop the members that are not listed, which
// are the real cluster, and add them again with empty data directories.
func (g Goal) checkListIsOfTheRunning(c membership.Cluster, running []membership.ID) error {
	var listed, waiting, unlisted, unexplained []membership.ID
	for _, id := range sortedSet(running) {
		switch _, isMember := c.Member(id); {
		case id == 0:
		case isMember:
			listed = append(listed, id)
		case g.addsID(id):
			waiting = append(waiting, id) // a plain raft node may run before it is added
		default:
			unlisted = append(unlisted, id)
		}
	}
	for _, id := range unlisted {
		if !slices.Contains(g.Remove, id) {
			unexplained = append(unexplained, id)
		}
	}

	var remedy string
	switch {
	case len(listed) == 0 && len(unlisted) > 1:
		// A plan stops each member before it removes the next, so it did not leave these.
		remedy = c.Describe(unlisted...) + " run a cluster of their own; if they were removed, stop them"
	case len(unexplained) > 0 && len(unlisted) > min(len(listed), c.Counts().Voters):
		// Those in the goal's Remove count too, since they may be part of that cluster's quorum.
		remedy = c.Describe(unexplained...) + " run a cluster of their own; if they were removed, stop them, or name them in the goal's Remove"
	case len(listed) == 0 && len(waiting) > 1 && g.Voters > 0:
		// The plan would add these to a stranger's cluster, and then remove its members.
		remedy = c.Describe(waiting...) + " run a cluster of their own; if not, list the present members as running too"
	default:
		return nil
	}
	doubted, _ := c.Edit(func(s *membership.State) { s.Incomplete = true }) // only a fact changes, so it cannot fail
	blocked := g.blockedAsAWhole(doubted)
	blocked.summary = blocked.Verdict.Outcome().String() + ": the list may be another cluster's, since it lacks most of the members that run"
	blocked.remedy = "find out whether " + remedy
	return blocked
}
