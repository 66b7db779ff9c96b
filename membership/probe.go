package membership

import "slices"

// Probe returns the members whose liveness or sync an undecided verdict waits
// for, in ID order. Once those are known, the safety rule decides, unless the
// cluster is incomplete.
func (v Verdict) Probe() []ID {
	if v.Outcome() != Undecided {
		return nil
	}
	c := v.cluster.get()
	e := v.effect()
	named := map[ID]Kind{}
	for _, part := range v.change.Parts() {
		named[part.id] = part.Kind()
	}
	// A policy does not say which members it waits for, and with cuts any voter
	// may be the one that joins the others up.
	leaderless := e.leaderless[worst]
	return c.where(func(m Member) bool {
		kind := named[m.ID]
		mustBeReady := kind == KindPromote || kind == KindTransferLeader
		switch {
		case mustBeReady && m.Sync == SyncUnknown && (kind == KindPromote || m.ID != c.Leader):
			return true
		case m.Presence() != LivenessUnknown:
			return false
		case mustBeReady, v.objection() != nil, leaderless && m.Role.Votes():
			return true
		}
		loses := slices.Contains([]Kind{KindDemote, KindRemove, KindStop, KindUpdate}, kind)
		return e.dependsOnVoteOf(m, loses)
	})
}

// dependsOnVoteOf reports whether m votes in a half where the voters that are
// known to be up are not enough. If m loses its vote, it cannot help afterwards.
func (e *effect) dependsOnVoteOf(m Member, loses bool) bool {
	for _, h := range e.halves() {
		if !h.has(m.Role) {
			continue
		}
		shortNow := h.before.Tolerance() < 0
		shortAfter := h.remains && h.after.Tolerance() < 0
		if shortNow || shortAfter && !loses || h.breaks(e.limits.MinTolerance, worst) {
			return true
		}
	}
	return false
}
