package evidence

import (
	"cmp"
	"slices"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/internal/datadir"
	"github.com/raftguard/raftguard/membership"
)

// A Disk is what a member's data directory shows. It says nothing of liveness.
type Disk struct {
	At Place
	datadir.Report
}

// AddDisk adds what a data directory shows. Of one member's, the latest counts.
func (s *Set) AddDisk(d Disk) {
	s.admit(d.At)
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

// takeDisk takes the members from a data directory.
func (w *weighing) takeDisk(d Disk) {
	w.result.Historic = true
	for _, m := range d.Members {
		_, hasRun := w.facts.disks[m.ID]
		w.rows[m.ID] = Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, Role: m.Role, Started: m.Started || hasRun}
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
	furthest, found := w.furthestDisk(Disk.hasMembers)
	if !found || w.led { // under a leader, every report is out of date
		return
	}
	w.state.ChangePending = w.state.ChangePending || furthest.ChangePending
	w.takeDiskAlarms(furthest)
	w.doubtListByDisk(furthest)
	w.doubtSourcesVoters()
	w.findForcedDisks(furthest)
}

// takeDiskAlarms takes the newest directory's alarms, and a CORRUPT alarm from
// any: the corrupt member may be the very one that is furthest on.
func (w *weighing) takeDiskAlarms(furthest Disk) {
	w.state.Alarms = append(w.state.Alarms, furthest.Alarms...)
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
// which keeps every ID. Nothing commits without a sole voter, so if another
// directory has gone on further, the two have parted.
func (w *weighing) findForcedDisks(furthest Disk) {
	for _, id := range sortedIDs(w.facts.disks) {
		d := w.facts.disks[id]
		alone := slices.Equal(votersOf(d.Members), []membership.ID{id}) && !d.Incomplete && !d.ChangePending
		if alone && furthest.Committed() > d.LastIndex && len(votersOf(furthest.Members)) > 1 {
			w.find(diagnose.TwoClusters, []membership.ID{id},
				"there are two clusters, unless a report is old: "+w.name(id)+" is its own only voter, as after forcing, and "+
					w.name(furthest.Member)+" has other voters and a longer log", twoClustersRemedy)
			return
		}
	}
}
