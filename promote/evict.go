package promote

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// outages is what a Tracker remembers for eviction.
type outages struct {
	cluster membership.Cluster // as last observed
	// downSince is the first of an unbroken run of observations that showed a
	// member down.
	downSince map[membership.ID]time.Time
	// watchedSince is the first of an unbroken run of observations that showed
	// quorum held, each within Grace of the one before. It is zero if the last
	// observation did not show that.
	watchedSince time.Time
}

func (t *Tracker) grace() time.Duration { return cmp.Or(t.Grace, 5*time.Minute) }

// observeOutages records who is down. gap is the time since the observation before.
func (t *Tracker) observeOutages(c membership.Cluster, gap time.Duration) {
	downSince := map[membership.ID]time.Time{}
	for _, m := range c.Members() {
		if m.Presence() == membership.Down && !m.Planned {
			downSince[m.ID] = cmp.Or(t.outages.downSince[m.ID], t.now)
		}
	}
	t.outages.cluster = c
	t.outages.downSince = downSince

	// After a power cut, the members come back one by one. Those that are late
	// get a full grace period from the moment that quorum returns. So do members
	// that were down before and after a long gap: they may have run in between.
	switch {
	case c.Quorum().Status() != quorum.Held:
		t.outages.watchedSince = time.Time{}
	case t.outages.watchedSince.IsZero() || gap > t.grace():
		t.outages.watchedSince = t.now
	}
}

// DownFor returns for how long a member, voter or learner, had been down at the
// last observation, counted from the first observation that showed it. One that
// shows it up, or of unknown liveness, ends the count. A member that has never
// started is down.
func (t *Tracker) DownFor(member membership.ID) time.Duration {
	since, down := t.outages.downSince[member]
	if !down {
		return 0
	}
	return t.now.Sub(since)
}

// StalledFor returns for how long the index of a [Stalled] learner had stood
// still at the last observation. It is zero in any other phase.
func (t *Tracker) StalledFor(learner membership.ID) time.Duration {
	h := t.learners[learner]
	if h.progress.Phase != Stalled {
		return 0
	}
	return t.now.Sub(h.movedAt)
}

// Evictable returns the members that may be removed as of the last observation,
// the longest failing first: those that have been down for Grace, and learners
// that have been stalled for as long. Put them in a plan's goal, which also
// applies your limits and policies.
//
// One observation never makes a member evictable. All through the grace period
// the observations must have shown quorum held, and come at most Grace apart.
// Removing the result, in order, passes the safety rule and leaves MinVoters.
func (t *Tracker) Evictable() []membership.ID {
	watchedSince := t.outages.watchedSince
	// A negative Grace can be set after Observe has checked it.
	if watchedSince.IsZero() || t.Grace < 0 || t.now.Sub(watchedSince) < t.grace() {
		return nil
	}
	c := t.outages.cluster
	limits := membership.Limits{MinVoters: cmp.Or(t.MinVoters, 3)}
	var evictable []membership.ID
	for _, id := range t.overdue() {
		remove := membership.Remove(id)
		if limits.Check(c, remove).Allowed() {
			evictable = append(evictable, id)
			c, _ = c.Apply(remove) // what is allowed applies
		}
	}
	return evictable
}

// overdue returns the members that have failed for Grace, the longest first.
func (t *Tracker) overdue() []membership.ID {
	failingFor := map[membership.ID]time.Duration{}
	for _, m := range t.outages.cluster.Members() {
		if d := max(t.DownFor(m.ID), t.StalledFor(m.ID)); d >= t.grace() && !m.Planned {
			failingFor[m.ID] = d
		}
	}
	return slices.SortedFunc(maps.Keys(failingFor), func(a, b membership.ID) int {
		return cmp.Or(cmp.Compare(failingFor[b], failingFor[a]), cmp.Compare(a, b))
	})
}
