package evidence

import (
	"cmp"
	"maps"
	"slices"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/internal/etcd/release"
	"github.com/raftguard/raftguard/membership"
)

// findMembers concludes who the members are, from the best source that there is:
// a member list, else a data directory, else a log, else those that answered.
func (w *weighing) findMembers() error {
	w.rows = map[membership.ID]Member{}
	disk, hasDisk := w.furthestDisk(Disk.hasMembers)
	switch {
	case w.facts.lists.latest != nil:
		w.takeList()
	case hasDisk:
		w.takeDisk(disk)
	case len(w.log.members) > 0:
		w.takeLog()
	default:
		w.gap("there is no member list, so these are only the members that were heard of")
	}
	w.takeAnswers()
	w.takeChanges()
	w.addLogDetails()

	for _, id := range sortedIDs(w.rows) {
		row := w.rows[id]
		role, err := w.roleOf(row)
		if err != nil {
			return err
		}
		w.state.Members = append(w.state.Members, membership.Member{ID: id, Name: row.Name, PeerURLs: row.PeerURLs, Started: row.Started, Unstarted: !row.Started, Role: role})
		if len(row.ClientURLs) > 0 {
			w.result.ClientURLs[id] = slices.Clone(row.ClientURLs)
		}
	}
	if w.list == nil && !slices.ContainsFunc(w.state.Members, func(m membership.Member) bool { return m.Role.Votes() }) {
		return w.nothingToCount()
	}
	return nil
}

// gap records a reason why there may be more members.
func (w *weighing) gap(reason string) {
	w.state.Incomplete = true
	if len(w.gaps) < maxNotes && !slices.Contains(w.gaps, reason) {
		w.gaps = append(w.gaps, reason)
	}
}

func (w *weighing) takeList() {
	h := &w.facts.lists
	w.list = h.latest
	leaders := w.leadersList()
	if leaders != nil && w.list.From != 0 {
		w.list = leaders
	}
	maps.Copy(w.rows, w.list.rows)
	if h.latest.order > w.list.order && !h.latest.sameAs(w.list) && !w.isOutOfTouch(h.latest.From) {
		w.gap("the member list at " + h.latest.At.String() + " differs from the leader's, and may be the later")
	}
	if h.differ {
		w.note("the member lists differ, and the one at %v counts: it is the leader's, or else the latest", w.list.At)
	}
	if w.list.CutOff {
		w.gap("the member table at " + w.list.At.String() + " has lost its end")
	}
	// Without the report of a removal, a shorter list may have been cut, or come
	// from a member that has not heard of an addition.
	for _, id := range sortedIDs(h.everListed) {
		_, listed := w.rows[id]
		if !listed && w.list != leaders && w.facts.changes[id].Action != Removed {
			w.gap(id.String() + " is in one member list and not in the latest, and nothing shows that it was removed")
		}
	}
}

// isOutOfTouch reports whether a member's status explains why its list would be
// old: it has no leader, or is far behind.
func (w *weighing) isOutOfTouch(id membership.ID) bool {
	var own *Status
	var head uint64
	for _, r := range w.facts.statuses.inOrder() {
		if r.status == nil {
			continue
		}
		head = max(head, r.status.position().index)
		if r.status.ID == id {
			own = r.status
		}
	}
	return own != nil && (own.NoLeader || w.bounds.FarBehind(own.position().index, head))
}

// leadersList returns the latest list from a member that says that it leads, or nil.
func (w *weighing) leadersList() *storedList {
	var leader *Status
	for _, r := range w.facts.statuses.inOrder() {
		if s := r.status; s != nil && s.Leader == s.ID && (leader == nil || s.position().compare(leader.position()) >= 0) {
			leader = s
		}
	}
	switch {
	case leader == nil:
		return nil
	case w.facts.lists.latest.From == leader.ID:
		return w.facts.lists.latest
	}
	return w.facts.lists.byMember[leader.ID]
}

// addDetails fills in a member's name and peer URLs, where they are missing.
func (w *weighing) addDetails(from Member) {
	row, listed := w.rows[from.ID]
	if !listed || w.list != nil {
		return
	}
	row.Name = cmp.Or(row.Name, from.Name)
	if len(row.PeerURLs) == 0 {
		row.PeerURLs = cleanURLs(from.PeerURLs)
	}
	w.rows[from.ID] = row
}

// takeAnswers adds what the statuses say of the members.
func (w *weighing) takeAnswers() {
	for _, r := range w.facts.statuses.inOrder() {
		s := r.status
		if s == nil || w.facts.changes[s.ID].Action == Removed || w.isSquatter(r) {
			continue
		}
		w.takeMember(s.ID, s.Role)
		if s.Leader != 0 && w.facts.changes[s.Leader].Action != Removed {
			w.takeMember(s.Leader, membership.Voter)
		}
		if s.Version != "" {
			w.result.Versions[s.ID] = s.Version
		}
	}
}

// takeMember adds a member that was heard of, or its role if it is listed.
func (w *weighing) takeMember(id membership.ID, role membership.Role) {
	row, listed := w.rows[id]
	if !listed {
		row = Member{ID: id, Started: true}
		hasSource := w.list != nil || w.result.Historic
		if hasSource && w.facts.changes[id].Action == 0 {
			w.gap(id.String() + " is named in a status, and is not in the member list")
		}
	}
	// A promotion is never undone, so of the two roles the voter's is the later.
	if row.Role == 0 || role == membership.Voter {
		row.Role = role
	}
	w.rows[id] = row
}

// isSquatter reports whether a stranger answered at a member's client URL, and
// leads. That is what a member does that was wiped and started as a new cluster.
func (w *weighing) isSquatter(r *reply) bool {
	s := r.status
	_, known := w.facts.lists.everListed[s.ID]
	if w.list == nil || known || s.Leader != s.ID || w.facts.changes[s.ID].Action != 0 {
		return false
	}
	owners := ownersOf(w.list.rows)[r.target.endpoint]
	if len(owners) != 1 {
		return false
	}
	w.find(diagnose.TwoClusters, owners,
		"there are two clusters: at the address of "+w.name(owners[0])+" answers "+s.ID.String()+", which is not a member, and leads", twoClustersRemedy)
	return true
}

// takeChanges applies the changes that the list is too old to show.
func (w *weighing) takeChanges() {
	for _, id := range sortedIDs(w.facts.changes) {
		change := w.facts.changes[id]
		row, listed := w.rows[id]
		switch {
		case change.Action == Removed:
			delete(w.rows, id)
			w.state.Removed = append(w.state.Removed, id)
			if listed {
				w.note("%v: %v was removed, so it is left out", change.At, id)
			}
		case change.Action == Promoted:
			row.ID = id
			row.Role = membership.Voter
			row.Started = true
			w.rows[id] = row
		case listed:
		case change.Action == AddedAsLearner:
			// It may have started since, so its liveness is unknown.
			w.rows[id] = Member{ID: id, Role: membership.Learner, Started: true}
		case change.Action == Added:
			w.gap(id.String() + " was added (" + change.At.String() + "), and no member list shows it; if it is a voter, it counts as down until it has started")
		}
	}
}

// roleOf returns a member's role, or an error if the list hides it.
func (w *weighing) roleOf(row Member) (membership.Role, error) {
	switch {
	case row.Role != 0:
		return row.Role, nil
	case w.list == nil:
		return membership.Voter, nil // the cluster is incomplete, so nothing rests on it
	case row.ID == w.list.Leader:
		return membership.Voter, nil
	case w.list.Hex:
		return 0, errorAt(w.list.At, "this is --hex JSON, which drops the learner flag on etcd 3.5 and 3.6, "+
			"so %v may be a learner; leave out --hex, or run: %s", row.ID, w.tools.Command(advice.ListMembers))
	case w.learnersExist():
		return 0, errorAt(w.list.At, "this member list has no learner column, and the servers are 3.4 or later, "+
			"so %v may be a learner; with etcdctl 3.4 or later, run: %s", row.ID, w.tools.Command(advice.ListMembers))
	}
	w.note("the member list has no learner column, so all are taken as voters, which is right up to etcd 3.3")
	return membership.Voter, nil
}

// learnersExist reports whether some server is new enough to have learners.
func (w *weighing) learnersExist() bool {
	for _, text := range w.result.Versions {
		if version, _ := release.Parse(text); version.Compare(release.Version{Major: 3, Minor: 4}) >= 0 {
			return true
		}
	}
	return false
}
