package promote

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/raftguard/raftguard/internal/catchup"
	"github.com/raftguard/raftguard/membership"
)

// A Tracker follows a cluster's learners from one observation to the next. It
// sees only what it is shown, so observe several times within Settle.
//
// The zero Tracker uses the defaults and has seen nothing. A Tracker is not
// safe for concurrent use.
type Tracker struct {
	Criteria Criteria
	// Settle is how long a learner must stay up and caught up. Zero means 10 s.
	Settle time.Duration
	// StallAfter is how long a lagging learner's index may stand still, and the
	// span over which its pace is measured. Zero means 30 s. The index also
	// stands still while a snapshot is sent, so allow for that.
	StallAfter time.Duration

	now      time.Time
	learners map[membership.ID]record
}

// A record is what is remembered of a learner.
type record struct {
	progress Progress
	since    time.Time // caught up since
	moved    time.Time // when its index last rose
	last     sample
	// The pace is measured from base. next takes its place when it is old enough,
	// so base is between one and two spans old.
	base, next sample
}

type sample struct {
	at     time.Time // zero if the indexes were not known
	index  uint64
	excess uint64 // lag beyond what is allowed
}

// Progress is a learner's state at the last observation. The zero Progress is
// that of a learner that was not observed.
type Progress struct {
	Phase Phase
	// Lag is how many entries it is behind, or zero if that is not known.
	Lag uint64
	// ReadyIn estimates the time until [Ready]. It is set only while
	// [CatchingUp] or [Settling].
	ReadyIn time.Duration
}

// Phase is how far a learner has come. The zero Phase is [Unknown].
type Phase uint8

// The values of [Phase].
const (
	Unknown    Phase = iota // its liveness or sync is not known
	Absent                  // down, or never started
	Behind                  // lagging, at a pace not measured yet
	Stalled                 // lagging, and its index stands still
	NotClosing              // lagging, and the gap is not closing
	CatchingUp              // lagging, and the gap is closing
	Settling                // caught up, for less than Settle
	Ready                   // caught up for Settle or more
)

// String returns the phase's name, such as "catching-up".
func (p Phase) String() string {
	names := [...]string{"unknown", "absent", "behind", "stalled", "not-closing", "catching-up", "settling", "ready"}
	if int(p) >= len(names) {
		return fmt.Sprintf("Phase(%d)", p)
	}
	return names[p]
}

// Observe records c as it was at now. If the time has gone back, or the
// observation is an error, every learner starts afresh.
func (t *Tracker) Observe(c membership.Cluster, now time.Time) error {
	known := t.learners
	if now.Before(t.now) {
		known = nil
	}
	t.now, t.learners = now, nil
	if now.IsZero() || t.Settle < 0 || t.StallAfter < 0 {
		return errors.New("promote: the time is zero, or a duration is negative")
	}
	c, err := t.Criteria.Derive(c)
	if err != nil {
		return err
	}
	s := c.State()
	head, sure := catchup.Head(&s)
	t.learners = map[membership.ID]record{}
	for _, m := range s.Members {
		if m.Role != membership.Learner {
			continue
		}
		var seen sample
		var behind uint64
		if index, ok := m.Index.Value(); ok && sure {
			behind = catchup.Lag(index, head)
			seen = sample{at: now, index: index, excess: catchup.Lag(catchup.Bounds(t.Criteria).Allowance(head), behind)}
		}
		r := t.advance(known[m.ID], m, seen)
		r.progress.Lag = behind
		t.learners[m.ID] = r
	}
	return nil
}

func (t *Tracker) advance(r record, m membership.Member, seen sample) record {
	settle := cmp.Or(t.Settle, 10*time.Second)
	switch {
	case !m.Started || m.Liveness == membership.Down:
		return record{progress: Progress{Phase: Absent}}
	case m.Liveness != membership.Up || m.Sync == membership.SyncUnknown:
		return record{}
	case m.Sync == membership.Lagging:
		return t.chase(r, seen, settle)
	}
	r = record{since: cmp.Or(r.since, t.now), progress: Progress{Phase: Ready}}
	if left := settle - t.now.Sub(r.since); left > 0 {
		r.progress = Progress{Phase: Settling, ReadyIn: left}
	}
	return r
}

// chase updates the record of a lagging learner.
func (t *Tracker) chase(r record, seen sample, settle time.Duration) record {
	// An index that falls is a learner that was wiped, or a new leader's count.
	if seen.at.IsZero() || r.last.at.IsZero() || seen.index < r.last.index {
		return record{progress: Progress{Phase: Behind}, moved: t.now, last: seen, base: seen, next: seen}
	}
	span := cmp.Or(t.StallAfter, 30*time.Second)
	if seen.index > r.last.index {
		r.moved = t.now
	}
	if t.now.Sub(r.next.at) >= span {
		r.base, r.next = r.next, seen
	}
	r.last = seen

	switch elapsed := t.now.Sub(r.base.at); {
	case t.now.Sub(r.moved) >= span:
		r.progress = Progress{Phase: Stalled}
	case elapsed == 0:
		r.progress = Progress{Phase: Behind}
	case seen.excess >= r.base.excess:
		r.progress = Progress{Phase: NotClosing}
	default:
		left := float64(elapsed)*float64(seen.excess)/float64(r.base.excess-seen.excess) + float64(settle)
		r.progress = Progress{Phase: CatchingUp, ReadyIn: time.Duration(min(left, math.MaxInt64/2))}
	}
	return r
}

// Progress returns a learner's state at the last observation.
func (t *Tracker) Progress(learner membership.ID) Progress { return t.learners[learner].progress }

// Next returns the learner to promote next, if one is [Ready]: the one that has
// been caught up the longest, then the one with the least lag, then the lowest
// ID. The promotion still needs its verdict.
func (t *Tracker) Next() (membership.ID, bool) {
	var next membership.ID
	for id, r := range t.learners {
		best := t.learners[next]
		order := cmp.Or(r.since.Compare(best.since), cmp.Compare(r.progress.Lag, best.progress.Lag), cmp.Compare(id, next))
		if r.progress.Phase == Ready && (next == 0 || order < 0) {
			next = id
		}
	}
	return next, next != 0
}

// ErrNotSettled is the reason that a [Tracker] gives as a policy.
const ErrNotSettled membership.Reason = "learner-not-settled"

// Admit makes the Tracker a [membership.Policy]. It refuses to promote a
// learner that was not [Ready] at the last observation.
func (t *Tracker) Admit(c membership.Cluster, ch membership.Change) error {
	for _, p := range ch.Parts() {
		if phase := t.Progress(p.ID()).Phase; p.Kind() == membership.KindPromote && phase != Ready {
			return fmt.Errorf("%w: the progress of %s is %q", ErrNotSettled, c.Describe(p.ID()), phase)
		}
	}
	return nil
}
