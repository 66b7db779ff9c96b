package plan

import (
	"cmp"
	"slices"

	"github.com/raftguard/raftguard/membership"
)

// A walk is a cluster on the way to the goal, and the move that led to it.
type walk struct {
	*search
	cluster membership.Cluster
	stages  []stage // by task
	exposed bool    // the loss of some zone would be fatal

	steps    []draft
	exposure int                // steps taken while exposed
	refusal  membership.Verdict // why the move failed
}

func (w *walk) fork() *walk {
	return &walk{search: w.search, cluster: w.cluster, stages: slices.Clone(w.stages), exposed: w.exposed}
}

func (w *walk) stage(i int) stage { return w.stages[i] &^ young }

func (w *walk) setStage(i int, s stage) { w.stages[i] = w.stages[i]&young | s }

func (w *walk) refresh() { w.exposed = w.zoned && len(w.cluster.CriticalZones()) > 0 }

func (w *walk) emit(d draft) {
	d.tolerance = w.cluster.Quorum().Tolerance()
	if w.steps = append(w.steps, d); w.exposed {
		w.exposure++
	}
}

// allowed reports whether v allows, and otherwise keeps it as the refusal.
func (w *walk) allowed(v membership.Verdict) bool {
	if v.Outcome() == membership.Undecided && w.undecided.Outcome() != membership.Undecided {
		w.undecided = v
	}
	w.refusal = v
	return v.Allowed()
}

// propose makes a change, after any wait that it needs, if it is allowed.
func (w *walk) propose(action Action, m membership.Member, ch membership.Change) bool {
	if !w.allowed(w.Limits.Check(w.cluster, ch, w.Policies...)) {
		return false
	}
	w.pause(ch)
	leader, _ := w.cluster.Leader()
	w.cluster, _ = w.cluster.Apply(ch) // what is allowed applies
	w.refresh()
	w.emit(draft{action: action, member: m, change: ch, leader: leader})
	return true
}

func (w *walk) pause(ch membership.Change) {
	var started []membership.ID
	for i, s := range w.stages {
		if s&young != 0 {
			started = append(started, w.tasks[i].member.ID)
		}
	}
	d := draft{action: Wait}
	for _, p := range w.Policies {
		if pacer, ok := p.(Pacer); ok && len(started) > 0 {
			d.pause = max(d.pause, pacer.Pause(w.cluster, ch, started))
		}
	}
	if d.pause > 0 {
		w.emit(d)
		for i := range w.stages {
			w.stages[i] &^= young
		}
	}
}

// advance takes a task to its next stage.
func (w *walk) advance(i int) bool {
	m := w.tasks[i].member
	switch w.stage(i) {
	case absent:
		add := membership.AddLearner(m.ID).WithName(m.Name).WithPeerURLs(m.PeerURLs...).WithZone(m.Zone)
		if !w.propose(AddLearner, m, add) {
			return false
		}
		fallthrough
	case listed:
		w.bringUp(i)
		w.setStage(i, ready)
		return true
	case ready:
		w.setStage(i, done)
		return w.propose(Promote, m, membership.Promote(m.ID))
	default:
		remove := membership.Remove(m.ID)
		// Ask first, so that a refusal is about the removal and not the transfer.
		if !w.allowed(w.Limits.Check(w.cluster, remove)) || !w.handOver([]membership.ID{m.ID}) || !w.propose(Remove, m, remove) {
			return false
		}
		w.stages[i] = done
		w.retire(m)
		return true
	}
}

// bringUp starts a task's member if it is down, and waits for it.
func (w *walk) bringUp(i int) {
	m := w.tasks[i].member
	if m.Presence() == membership.Down {
		w.emit(draft{action: Start, member: m})
		if slices.ContainsFunc(w.Policies, func(p membership.Policy) bool { _, ok := p.(Pacer); return ok }) {
			w.stages[i] |= young
		}
	}
	w.await(m)
}

func (w *walk) await(m membership.Member) {
	s := w.cluster.State()
	for i := range s.Members {
		if own := &s.Members[i]; own.ID == m.ID {
			own.Name, own.Zone = m.Name, m.Zone
			own.Started, own.Liveness, own.Sync, own.Index = true, membership.Up, membership.CaughtUp, membership.Index{}
		}
	}
	w.cluster, _ = membership.Build(s) // only facts have changed
	w.refresh()
	w.emit(draft{action: AwaitCatchUp, member: m})
}

func (w *walk) retire(members ...membership.Member) {
	for _, m := range members {
		w.emit(draft{action: AwaitRemoval, member: m})
		w.emit(draft{action: Stop, member: m})
	}
}

// swap promotes and removes at once, through a joint configuration.
func (w *walk) swap(in, out []int) bool {
	var parts []membership.Change
	var leaving []membership.ID
	for _, i := range in {
		parts = append(parts, membership.Promote(w.tasks[i].member.ID))
		w.setStage(i, done)
	}
	for _, i := range out {
		id := w.tasks[i].member.ID
		parts, leaving = append(parts, membership.Remove(id)), append(leaving, id)
	}
	enter := membership.EnterJoint(parts...)
	if !w.allowed(w.Limits.Check(w.cluster, enter)) {
		return false
	}
	// If no present voter stays, leadership moves once the new ones vote.
	if heirs := w.heirs(leaving); len(heirs) > 0 && !w.goes(heirs[0].ID) && !w.handOver(leaving) {
		return false
	}
	if !w.propose(EnterJoint, membership.Member{}, enter) || !w.leaveJoint(nil) {
		return false
	}
	for _, i := range out {
		w.stages[i] = done
	}
	return true
}

// leaveJoint leaves the joint configuration. Leadership avoids the shunned.
func (w *walk) leaveJoint(shunned []membership.ID) bool {
	var leaving []membership.ID
	var outgoing []membership.Member
	for _, m := range w.cluster.Members() {
		if m.Role == membership.Outgoing {
			outgoing = append(outgoing, m)
		}
		if m.Role == membership.Outgoing || m.Role == membership.Demoting {
			leaving = append(leaving, m.ID)
		}
	}
	leave := membership.LeaveJoint()
	if !w.allowed(w.Limits.Check(w.cluster, leave)) || !w.handOver(leaving, shunned...) || !w.propose(LeaveJoint, membership.Member{}, leave) {
		return false
	}
	w.retire(outgoing...)
	return true
}

// handOver moves leadership away, if the leader runs and is among the leaving.
func (w *walk) handOver(leaving []membership.ID, shunned ...membership.ID) bool {
	id, _ := w.cluster.Leader()
	if leader, _ := w.cluster.Member(id); !slices.Contains(leaving, id) || leader.Presence() == membership.Down {
		return true
	}
	for _, heir := range w.heirs(leaving, shunned...) {
		before := *w
		if heir.Sync != membership.CaughtUp {
			w.await(heir)
		}
		if w.propose(TransferLeader, heir, membership.TransferLeader(heir.ID)) {
			return true
		}
		before.refusal = w.refusal
		*w = before
	}
	return false
}

// goes reports whether the goal removes the member.
func (w *walk) goes(id membership.ID) bool {
	i, ok := w.index[id]
	return ok && w.tasks[i].first == unwanted
}

// heirs returns the voters that could lead, best first: one that stays, is
// caught up, has been there the longest, and is furthest on.
func (w *walk) heirs(leaving []membership.ID, shunned ...membership.ID) []membership.Member {
	heirs := slices.DeleteFunc(w.cluster.Members(), func(m membership.Member) bool {
		return !m.Role.Votes() || m.Presence() != membership.Up || slices.Contains(leaving, m.ID)
	})
	demerits := func(m membership.Member) (n int) {
		_, newcomer := w.index[m.ID]
		for _, flaw := range []bool{w.goes(m.ID) || slices.Contains(shunned, m.ID), m.Sync != membership.CaughtUp, newcomer} {
			if n *= 2; flaw {
				n++
			}
		}
		return n
	}
	slices.SortStableFunc(heirs, func(a, b membership.Member) int {
		ia, _ := a.Index.Value()
		ib, _ := b.Index.Value()
		return cmp.Or(cmp.Compare(demerits(a), demerits(b)), cmp.Compare(ib, ia))
	})
	return heirs
}
