// Package promote tells from log indexes whether a learner is ready to vote.
//
// [Check] answers for one observation. A [Tracker] follows learners over
// several, with the time passed in by the caller.
package promote

import (
	"cmp"
	"errors"
	"math/bits"

	"github.com/raftguard/raftguard/membership"
)

// Criteria say when a member is caught up: it must meet both bounds. The zero
// Criteria are the defaults.
type Criteria struct {
	// MaxLag is the most entries that it may be behind the leader. Zero means
	// 1,000. A ratio alone would pass a learner a million entries behind.
	MaxLag uint64
	// MinPercent is the least share of the leader's index that it must have,
	// up to 100, which demands no lag at all. Zero means 90, as in etcd.
	MinPercent uint8
}

// Check answers "may I promote this learner now, and if not, why?". It is
// [membership.Check] on the cluster that the default [Criteria] derive.
func Check(c membership.Cluster, learner membership.ID, policies ...membership.Policy) membership.Verdict {
	if derived, err := (Criteria{}).Derive(c); err == nil {
		c = derived // else c is the zero Cluster, which is refused
	}
	return membership.Check(c, membership.Promote(learner), policies...)
}

// Derive returns c with each unknown sync worked out from the indexes, where
// they tell. A sync that is already stated stays.
//
// Members are measured against the leader. If its index is not known, the
// highest voter's stands in; unless every voter has an index, that can show
// that a member lags, but not that it has caught up.
func (cr Criteria) Derive(c membership.Cluster) (membership.Cluster, error) {
	if err := cr.validate(); err != nil {
		return membership.Cluster{}, err
	}
	s := c.State()
	head, sure := headOf(s)
	for i := range s.Members {
		m := &s.Members[i]
		switch index, known := m.Index.Value(); {
		case m.Sync != membership.SyncUnknown:
		case m.ID == s.Leader && m.Presence() == membership.Up:
			m.Sync = membership.CaughtUp
		case known && lag(index, head) > cr.allowance(head):
			m.Sync = membership.Lagging
		case known && sure:
			m.Sync = membership.CaughtUp
		}
	}
	return membership.Build(s)
}

func (cr Criteria) validate() error {
	if cr.MinPercent > 100 {
		return errors.New("promote: MinPercent is over 100")
	}
	return nil
}

// allowance returns how far behind head a member may be.
func (cr Criteria) allowance(head uint64) uint64 {
	hi, lo := bits.Mul64(head, uint64(100-cmp.Or(cr.MinPercent, 90)))
	share, _ := bits.Div64(hi, lo, 100)
	return min(share, cmp.Or(cr.MaxLag, 1000))
}

// headOf returns the index to measure against. If it is not sure, the leader's
// may be higher.
func headOf(s membership.State) (head uint64, sure bool) {
	sure = true
	for _, m := range s.Members {
		index, known := m.Index.Value()
		if known && m.ID == s.Leader && m.Presence() != membership.Down {
			return index, true
		}
		if m.Role.Votes() {
			head, sure = max(head, index), sure && known
		}
	}
	return head, sure
}

// lag is zero for a member ahead of head: members are not all read at once.
func lag(index, head uint64) uint64 { return head - min(index, head) }
