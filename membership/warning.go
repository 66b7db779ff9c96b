package membership

import (
	"fmt"
	"slices"

	"github.com/raftguard/raftguard/quorum"
)

// A Warning is a risk that does not refuse a change: otherwise three voters
// could never shrink to one. The zero Warning is never returned.
type Warning struct {
	Code    WarningCode
	Message string
}

// A WarningCode is the stable name of a [Warning]. Later releases may add codes.
type WarningCode string

// The warnings, in the order in which [Verdict.Warnings] returns them.
const (
	WarnNoTolerance     WarningCode = "no-tolerance"      // one more failure would stop writes
	WarnToleranceDrops  WarningCode = "tolerance-drops"   // fewer may fail than before
	WarnEvenVoters      WarningCode = "even-voters"       // one of the voters adds no tolerance
	WarnRemovesLeader   WarningCode = "removes-leader"    // the leader is removed, demoted or stopped
	WarnTwoVoterRemoval WarningCode = "two-voter-removal" // two voters become one
	WarnReliesOnLeaving WarningCode = "relies-on-leaving" // the present quorum needs a voter that leaves
	WarnReliesOnLagging WarningCode = "relies-on-lagging" // a quorum needs a lagging voter
	WarnDuplicateName   WarningCode = "duplicate-name"    // two members would share a name
	WarnZoneLoss        WarningCode = "zone-loss"         // losing one zone would stop writes
	WarnAlarm           WarningCode = "alarm"             // an alarm is raised
)

// Warnings returns the risks of making the change. A malformed change has none.
func (v Verdict) Warnings() []Warning {
	next, err := v.cluster.Apply(v.change)
	if err != nil {
		return nil
	}
	if v.change.Kind() == KindEnterJoint {
		// Warn now of where it leads. Leaving a valid joint configuration cannot fail.
		next, _ = next.Apply(LeaveJoint())
	}
	var all []Warning
	warn := func(code WarningCode, format string, args ...any) {
		all = append(all, Warning{Code: code, Message: fmt.Sprintf(format, args...)})
	}
	c, n := v.cluster.c, next.c
	before, after := c.config, v.After()
	reconfigures := v.change.Kind().traits().altersMembers

	if after.Tolerance() == 0 || best.tolerance(&after) == 0 {
		warn(WarnNoTolerance, "one more failure would stop all writes")
	}
	if 0 <= after.Tolerance() && after.Tolerance() < before.Tolerance() {
		warn(WarnToleranceDrops, "the tolerance drops from %d to %d", before.Tolerance(), after.Tolerance())
	}
	if voters := after.Incoming.Voters(); reconfigures && voters%2 == 0 {
		warn(WarnEvenVoters, "%d voters survive no more failures than %d", voters, voters-1)
	}
	if c.Leader != 0 && n.Leader == 0 {
		warn(WarnRemovesLeader, "%s leads, and writes pause until it has stepped down and another is elected; move leadership first",
			c.describe(c.Leader))
	}

	// Voters use a new configuration only once they hear that it committed.
	// Until then they need the old quorum, leavers included, to elect a leader.
	leaves := func(m Member) bool {
		later := n.find(m.ID)
		return m.Role.Votes() && (later == nil || later.Role == Learner)
	}
	const keepRunning = "keep %s running until the others have applied the change, or they cannot elect a leader"
	switch leavers := c.where(leaves); {
	case c.counts.Voters == 2 && n.counts.Voters == 1:
		warn(WarnTwoVoterRemoval, keepRunning, c.describe(leavers...))
	case before.Status() == quorum.Held && c.without(leaves).Status() != quorum.Held:
		warn(WarnReliesOnLeaving, keepRunning, c.describe(leavers...))
	}

	for _, s := range []*cluster{n, c} {
		lags := func(m Member) bool { return m.Role.Votes() && m.Presence() == Up && m.Sync == Lagging }
		if s.config.Status() == quorum.Held && s.without(lags).Status() != quorum.Held {
			warn(WarnReliesOnLagging, "quorum needs %s, so writes wait for the lag to close", s.describe(s.where(lags)...))
			break
		}
	}
	if names := repeatedNames(next.Members()); len(names) > 0 {
		warn(WarnDuplicateName, "more than one member is named %s", list(names))
	}
	if zones := next.CriticalZones(); len(zones) > 0 {
		warn(WarnZoneLoss, "quorum would not survive the loss of a zone: %s", printable(list(zones)))
	}
	if len(c.Alarms) > 0 {
		warn(WarnAlarm, "the %s alarm blocks writes until it is disarmed, and outlives its member", c.Alarms[0].Type)
	}
	return all
}

func repeatedNames(members []Member) []string {
	seen := map[string]int{}
	var names []string
	for _, m := range members {
		if seen[m.Name]++; seen[m.Name] == 2 && m.Name != "" {
			names = append(names, printable(m.Name))
		}
	}
	slices.Sort(names)
	return names
}
