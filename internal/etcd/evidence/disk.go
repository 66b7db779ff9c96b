package evidence

import (
	"cmp"
	"slices"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/internal/etcd/datadir"
	"github.com/raftguard/raftguard/membership"
)

// A Disk is what a member's data directory shows. It says nothing of liveness.
type Disk struct {
	At Place
	datadir.Report

	order int // its place in the input
}

// AddDisk adds what a data directory shows. Of one member's, the latest counts.
func (s *Set) AddDisk(d Disk) {
	d.order = s.admit(d.At)
	if err := d.Validate(); err != nil {
		s.Fail(d.At, "the report of a data directory cannot be used: %v", err)
		return
	}
	s.AddClusterID(d.At, d.Cluster)
	old, seen := s.disks[d.Member]
	if seen && cmp.Or(cmp.Compare(d.Term, old.Term), cmp.Compare(d.Committed(), old.Committed()), cmp.Compare(d.LastIndex, old.LastIndex)) < 0 {
		return
	}
	d.Alarms = slices.Clone(d.Alarms)
	d.Members = slices.Clone(d.Members)
	for i := range d.Members {
		d.Members[i].PeerURLs = cleanURLs(d.Members[i].PeerURLs)
	}
	s.disks[d.Member] = d
}

func (d Disk) hasMembers() bool { return len(d.Members) > 0 }

func votersOf(members []membership.Member) []membership.ID {
	var ids []membership.ID
	for _, m := range members {
		if m.Role.Votes() {
			ids = append(ids, m.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// furthestDisk returns, of the disks that match, the one that has committed the
// most, and so has the newest members.
func (w *weighing) furthestDisk(match func(Disk) bool) (furthest Disk, found bool) {
	for _, id := range sortedIDs(w.facts.disks) {
		d := w.facts.disks[id]
		levelAndFuller := d.Committed() == furthest.Committed() && furthest.Incomplete && !d.Incomplete
		if match(d) && (!found || d.Committed() > furthest.Committed() || levelAndFuller) {
			furthest = d
			found = true
		}
	}
	return furthest, found
}

// dropRepliesFromBeforeTheDisks is for output that shows a leader, beside a report
// that was made later, as when a paste from before the outage is kept. The leader
// would otherwise put every report out of date, and the old indexes would choose
// the source of a recovery. Failures go too, or those of a healthy cluster that
// was seen through one tunnel would be left to say that quorum is lost.
func (w *weighing) dropRepliesFromBeforeTheDisks() {
	furthest, found := w.furthestDisk(func(d Disk) bool { return w.seen[d.Member] != nil })
	if !found || !w.facts.showsALeader() {
		return
	}
	var asked position
	lastAsked := 0
	for _, s := range w.seen {
		if status := s.status(); status != nil && status.HasLeader {
			asked.term = max(asked.term, status.Term)
			asked.index = max(asked.index, status.position().index)
			lastAsked = max(lastAsked, s.answer.order)
		}
		if s.passed() {
			lastAsked = max(lastAsked, s.proof.order)
		}
	}
	onDisk := position{term: furthest.LastTerm, index: furthest.Committed()}
	// A health check has no position, so only its place in the input dates it.
	isLater := onDisk.compare(asked) > 0 || asked.index == 0 && furthest.order > lastAsked
	if lastAsked == 0 || !isLater {
		return
	}
	w.note("%v: this report is later than the statuses and health checks, so those are set aside; if the cluster still runs, leave it out", furthest.At)
	for id := range w.seen {
		w.seen[id] = &sighting{}
	}
	w.proofPassed = false
	w.result.Historic = true
}

// takeDisk takes the members from a data directory.
func (w *weighing) takeDisk(d Disk) {
	w.result.Historic = true
	for _, m := range d.Members {
		_, hasRun := w.facts.disks[m.ID]
		w.rows[m.ID] = Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, Role: m.Role, Started: !m.Unstarted || hasRun}
	}
	// Another directory may know a name that this one lacks.
	for _, id := range sortedIDs(w.facts.disks) {
		for _, m := range w.facts.disks[id].Members {
			w.addDetails(Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs})
		}
	}
	w.note("the members are those in the data directory of %s, as of index %d; a directory does not show who is up", w.name(d.Member), d.Committed())
	if d.Incomplete {
		w.gap("the data directory of " + w.name(d.Member) + " does not show every member; inspect all of it and not only its log, or another member's")
	}
}

// weighDisks holds the data directories against the members that count, and
// against each other.
func (w *weighing) weighDisks() {
	for _, id := range sortedIDs(w.facts.disks) {
		if w.state.Member(id) == nil {
			w.note("%v: %v is not a member, so its data directory is no source for a recovery", w.facts.disks[id].At, id)
		}
	}
	w.takeCorruptAlarms()
	furthest, found := w.furthestDisk(Disk.hasMembers)
	if !found || w.led { // under a leader, every report is out of date
		return
	}
	w.state.ChangePending = w.state.ChangePending || furthest.ChangePending
	w.state.Alarms = append(w.state.Alarms, furthest.Alarms...)
	w.doubtListByDisk(furthest)
	w.doubtSourcesVoters()
	w.findForcedDisks()
}

// takeCorruptAlarms takes them from every directory, old or new: the corrupt
// member may be the very one that is furthest on.
func (w *weighing) takeCorruptAlarms() {
	for _, d := range w.facts.disks {
		for _, a := range d.Alarms {
			if a.Type == membership.Corrupt {
				w.state.Alarms = append(w.state.Alarms, a)
			}
		}
	}
}

// doubtListByDisk is for a member list that has other voters than the newest
// directory. It stands only if whoever may have given it has committed more.
func (w *weighing) doubtListByDisk(furthest Disk) {
	if w.list == nil || furthest.Incomplete || slices.Equal(votersOf(furthest.Members), votersOf(w.state.Members)) {
		return
	}
	isNewer := false
	for _, m := range w.state.Members {
		mayBeItsList := m.ID == w.list.From || w.list.From == 0 && w.seen[m.ID].status() != nil
		if !mayBeItsList {
			continue
		}
		index, _ := m.Index.Value()
		isNewer = index > furthest.Committed()
		if !isNewer {
			break
		}
	}
	if !isNewer {
		w.gap("the member list has other voters than the data directory of " + w.name(furthest.Member) +
			", and may be the older; without the list, the directories decide")
	}
}

// doubtSourcesVoters is for a voter that a recovery would start from, and that
// has not made the latest membership change.
//
// Say that a, b and c shrink to a and c while c lags, and only c survives. One
// of two voters meets every majority, so c would seem to have every committed
// entry. But a and b committed the removal, and all before it, without c.
// While a change is pending, a diagnosis draws no such conclusion.
func (w *weighing) doubtSourcesVoters() {
	voters := votersOf(w.state.Members)
	source, found := w.furthestDisk(func(d Disk) bool { return slices.Contains(voters, d.Member) })
	if found && (source.Incomplete || !slices.Equal(votersOf(source.Members), voters)) {
		w.state.ChangePending = true
		w.note("the data directory of %s does not show the latest voters, so a change counts as pending", w.name(source.Member))
	}
}

// findForcedDisks looks for a member that was forced into a cluster of its own,
// which keeps every ID. Nothing is written without a sole voter, so if another
// directory has a longer log, or one of a later term, the two have parted.
func (w *weighing) findForcedDisks() {
	for _, id := range sortedIDs(w.facts.disks) {
		d := w.facts.disks[id]
		if !slices.Equal(votersOf(d.Members), []membership.ID{id}) || d.Incomplete || d.ChangePending {
			continue
		}
		other, parted := w.furthestDisk(func(other Disk) bool {
			return len(votersOf(other.Members)) > 1 && (other.Committed() > d.LastIndex || other.LastTerm > d.LastTerm)
		})
		if parted {
			w.find(diagnose.TwoClusters, []membership.ID{id},
				"there are two clusters, unless a report is old: "+w.name(id)+" is its own only voter, as after forcing, and "+
					other.Member.String()+" has other voters and a later log", twoClustersRemedy)
			return
		}
	}
}
