package membership

import "github.com/raftguard/raftguard/quorum"

// A half is one set of voters, before and after a change. A simple
// configuration has one, and a joint configuration two.
type half struct {
	old     bool // it is the old half of a joint configuration
	remains bool // it still exists after the change
	before  quorum.Tally
	after   quorum.Tally
	// unknownLosers is how many voters of unknown liveness lose their vote or stop.
	unknownLosers int
}

// halves returns the new half, and the old one. That is empty unless the
// cluster is joint already: entering a joint configuration is judged by where
// it leads.
func (e *effect) halves() [2]half {
	before := &e.cluster.config
	return [2]half{
		{
			remains: true, before: before.Incoming, after: e.after.Incoming,
			unknownLosers: e.losers.Incoming.Unknown,
		},
		{
			old: true, remains: before.Joint() && e.after.Joint(), before: before.Outgoing, after: e.after.Outgoing,
			unknownLosers: e.losers.Outgoing.Unknown,
		},
	}
}

func (h half) has(r Role) bool {
	if h.old {
		return h.before.Voters() > 0 && r.inOldHalf()
	}
	return r.inNewHalf()
}

// breaks reports whether the change lowers the half's tolerance to below bound.
//
// For the voter that goes, the worse case is that it is up. Of five voters with
// four known to be up, removing the fifth lowers the tolerance from 2 to 1 if it
// is up, and leaves it at 1 if it is down.
func (h half) breaks(bound int, w world) bool {
	if bound == 0 {
		return false
	}
	drop := best.halfTolerance(&h.before) - best.halfTolerance(&h.after)
	if w == best {
		drop -= h.unknownLosers
	} else {
		// A learner that is promoted on its own word may be down.
		drop += h.after.Unknown - (h.before.Unknown - h.unknownLosers)
	}
	return h.remains && drop > 0 && w.halfTolerance(&h.after) < bound
}

// breaksMinTolerance reports whether either half breaks the caller's bound.
func (e *effect) breaksMinTolerance(w world) bool {
	halves := e.halves()
	return halves[0].breaks(e.limits.MinTolerance, w) || halves[1].breaks(e.limits.MinTolerance, w)
}
