package moment

import (
	"cmp"
	"slices"

	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/internal/etcd/cause"
	"github.com/raftguard/raftguard/membership"
)

// calls is what is kept of all the replies in the input.
type calls struct {
	output int
	// statuses is the round that is being read, and furthest the best before it.
	statuses, furthest round
	checks             round // the last
	// proofsFrom is the place in the input before which no health check proves anything.
	proofsFrom int

	// These outlast the rounds. They never show that a member is up.
	lastStatus map[membership.ID]*reply
	answeredAt map[endpoint][]membership.ID // at most two, which makes it nobody's
	failedAt   map[endpoint]*reply          // the last health check that failed or was slow
	lastLed    int                          // the place in the input of the last sign of a quorum
}

func (c *calls) size() int {
	return max(len(c.statuses.replies), len(c.checks.replies), len(c.lastStatus), len(c.answeredAt), len(c.failedAt))
}

// latestStatuses returns the round of statuses that counts: the last, unless it is
// behind an earlier one. If the two then disagree, conflict is where the last begins.
func (c *calls) latestStatuses() (latest round, conflict *reply) {
	if !c.statuses.isBehind(&c.furthest) {
		return c.statuses, nil
	}
	if c.statuses.hasOtherNews(&c.furthest) {
		conflict = c.statuses.replies[0]
	}
	return c.furthest, conflict
}

// addTo adds a reply to its round, or begins the next round with it.
func (t *Transcript) addTo(d *round, at Place, url string, r *reply) {
	r.at = at
	r.order = t.admit(at)
	r.output = t.calls.output
	r.endpoint = endpointOf(url)
	if n := len(d.replies); n > 0 && r.isBeside(d.replies[n-1]) {
		d.replies[n-1].hasCompany = true
		r.hasCompany = true
	}
	switch old := d.earlier(r); {
	case old == nil:
	case at.isHandedIn(): // a program that asks one member again says nothing of the others
		*d = d.without(old)
	case r.check != nil:
		*d = round{}
	default:
		t.calls.furthest, _ = t.calls.latestStatuses()
		t.EndProofs()
		*d = round{}
	}
	d.add(r)
}

// AddStatus adds a member's answer.
func (t *Transcript) AddStatus(s Status) {
	if s.ID == 0 {
		t.Fail(s.At, "a status has no member ID; run: %s", advice.Tools{}.Command(advice.AskStatus))
	}
	t.AddClusterID(s.At, s.Cluster)
	r := &reply{status: &s}
	c := &t.calls
	t.addTo(&c.statuses, s.At, s.Endpoint, r)

	if s.HasLeader && s.Role != membership.Learner {
		c.lastLed = r.order
	}
	if ids := c.answeredAt[r.endpoint]; len(ids) < 2 && !slices.Contains(ids, s.ID) {
		c.answeredAt[r.endpoint] = append(ids, s.ID)
	}
	if old := c.lastStatus[s.ID]; old != nil {
		// Not every form shows these.
		s.Version = cmp.Or(s.Version, old.status.Version)
		s.Role = cmp.Or(s.Role, old.status.Role)
		if s.position().compare(old.status.position()) < 0 {
			return
		}
	}
	c.lastStatus[s.ID] = r
}

// AddFailure adds a status call that got no answer.
func (t *Transcript) AddFailure(f Failure) {
	t.addTo(&t.calls.statuses, f.At, f.Endpoint, &reply{cause: f.Cause})
}

// AddCheck adds a health check.
func (t *Transcript) AddCheck(c Check) {
	r := &reply{check: &c, cause: c.Cause}
	t.addTo(&t.calls.checks, c.At, c.Endpoint, r)
	if c.Passed {
		t.calls.lastLed = r.order
	}
	if r.failed() || c.Took > slowProof {
		t.calls.failedAt[r.endpoint] = r
	}
}

// failed reports whether the reply is bad news about whoever was called.
func (r *reply) failed() bool {
	if r.check != nil {
		return !r.check.Passed && !r.cause.IsCallers() && r.cause != cause.Learner
	}
	return r.cause.IsSilence()
}

// AddHealthSummary says that some check failed, of those that were just added. It
// reports whether there were any. If all of them passed, a line is missing.
func (t *Transcript) AddHealthSummary(at Place) bool {
	checks := t.calls.checks.replies
	// An alarm makes a member unhealthy although its read passed.
	explained := len(t.alarms) > 0 || slices.ContainsFunc(checks, func(r *reply) bool { return !r.check.Passed })
	if len(checks) > 0 && !explained {
		t.AddCheck(Check{At: at})
	}
	return len(checks) > 0
}

// EndOutput says that a table, a document or a run of lines has ended.
func (t *Transcript) EndOutput() { t.calls.output++ }

// EndProofs says that the cluster has moved on, so that the health checks so far
// prove nothing of it.
func (t *Transcript) EndProofs() { t.calls.proofsFrom = t.added }
