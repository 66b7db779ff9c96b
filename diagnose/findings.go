package diagnose

import (
	"fmt"
	"strings"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

type exam struct {
	cluster membership.Cluster
	state   membership.State
	status  quorum.Status
	report  Report
}

func (e *exam) find(code Code, members []membership.ID, message, remedy string) {
	e.report.Findings = append(e.report.Findings, Finding{Code: code, Members: members, Message: message, Remedy: remedy})
}

// each makes one finding of the members that match, if there are any.
func (e *exam) each(code Code, match func(membership.Member) bool, what string, remedy func(first membership.ID) string) {
	if ids := e.ids(match); len(ids) > 0 {
		e.find(code, ids, what+": "+e.cluster.Describe(ids...), remedy(ids[0]))
	}
}

func (e *exam) ids(match func(membership.Member) bool) []membership.ID {
	var ids []membership.ID
	for _, m := range e.state.Members {
		if match(m) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func (e *exam) votersThatAre(l membership.Liveness) []membership.ID {
	return e.ids(func(m membership.Member) bool { return m.Role.Votes() && m.Presence() == l })
}

func (e *exam) quorum() {
	t := e.cluster.Quorum().Weakest()
	switch e.status {
	case quorum.Lost:
		e.report.Recovery = e.recovery()
		e.find(QuorumLost, e.votersThatAre(membership.Down),
			fmt.Sprintf("quorum is lost, with %d of %d voters up and %d needed: no write, membership change or leader transfer can commit",
				t.Up, t.Voters(), t.Quorum()),
			e.report.Recovery.Steps[0])
	case quorum.Uncertain:
		unknown := e.votersThatAre(membership.LivenessUnknown)
		e.find(QuorumUncertain, unknown, "quorum depends on voters of unknown liveness: "+e.cluster.Describe(unknown...),
			"ask each one, and keep standard error: etcdctl --endpoints=URL,URL endpoint status 2>&1")
	case quorum.Held:
	}
	if !e.state.NoLeader {
		return
	}
	remedy := "wait for an election; if none succeeds, check that the voters reach each other's peer URLs"
	if e.status == quorum.Lost {
		remedy = "a leader cannot be picked: the voters elect one as soon as quorum is back"
	}
	e.find(NoLeader, nil, "there is no leader", remedy)
}

func (e *exam) alarms() {
	for _, a := range e.state.Alarms {
		remedy := "once the cause is mended: etcdctl alarm disarm"
		switch a.Type {
		case membership.NoSpace:
			remedy = "free space (etcdctl compact, then etcdctl defrag on each member) or raise the quota, and only then: etcdctl alarm disarm"
		case membership.Corrupt:
			remedy = "replace the member whose data differs, and only then: etcdctl alarm disarm"
		}
		if e.status != quorum.Held {
			remedy = "disarming needs quorum, so see to that first; then " + remedy
		}
		message := fmt.Sprintf("the %s alarm blocks writes", a.Type)
		if a.Member == 0 {
			e.find(Alarm, nil, message, remedy)
			continue
		}
		ids := []membership.ID{a.Member}
		e.find(Alarm, ids, message+", raised by "+e.cluster.Describe(ids...), remedy)
		if _, ok := e.cluster.Member(a.Member); !ok {
			e.find(OrphanAlarm, ids, fmt.Sprintf("%v is no longer a member, but its %s alarm stays", a.Member, a.Type),
				"removal does not clear an alarm: etcdctl alarm disarm")
		}
	}
}

// orRemove adds the command to remove a member, if that is safe now.
func (e *exam) orRemove(advice string) func(membership.ID) string {
	return func(id membership.ID) string {
		if !membership.Check(e.cluster, membership.Remove(id)).Allowed() {
			return advice
		}
		return advice + ", or remove it before you add a replacement: etcdctl member remove " + id.String()
	}
}

func (e *exam) voters() {
	e.each(VoterDown, func(m membership.Member) bool { return m.Role.Votes() && m.Started && m.Liveness == membership.Down },
		"down, and still counted as a voter", e.orRemove("restart it"))
	e.each(VoterUnstarted, func(m membership.Member) bool { return m.Role.Votes() && !m.Started },
		"never started, and counted as a voter", e.orRemove("start it"))
}

func (e *exam) margins() {
	config := e.cluster.Quorum()
	if config.Tolerance() == 0 {
		message, remedy := "one more failure would stop all writes", "grow to three voters, one learner at a time"
		if t := config.Weakest(); t.Unknown > 0 {
			message, remedy = "one more failure may stop all writes", "find out whether the other voters are up"
		} else if t.Down > 0 {
			remedy = "bring back or replace the voters that are down before any other work"
		}
		e.find(NoTolerance, nil, message, remedy)
	}
	if voters := config.Incoming.Voters(); voters%2 == 0 {
		e.find(EvenVoters, nil, fmt.Sprintf("%d voters survive no more failures than %d", voters, voters-1),
			"aim for an odd number of voters")
	}
	if zones := e.cluster.CriticalZones(); len(zones) > 0 {
		critical := map[string]bool{}
		for i, zone := range zones {
			critical[zone], zones[i] = true, fmt.Sprintf("%q", zone)
		}
		e.find(ZoneLoss, e.ids(func(m membership.Member) bool { return m.Role.Votes() && critical[m.Zone] }),
			"quorum would not survive the loss of the zone "+strings.Join(zones, " or "),
			"spread the voters over three or more zones, so that the rest of them are always a quorum")
	}
}

func (e *exam) learners() {
	learner := func(l membership.Liveness, s membership.Sync) func(membership.Member) bool {
		return func(m membership.Member) bool {
			return m.Role == membership.Learner && m.Started && m.Liveness == l && (l == membership.Down || m.Sync == s)
		}
	}
	e.each(LearnerUnstarted, func(m membership.Member) bool { return m.Role == membership.Learner && !m.Started },
		"a learner that never started", e.orRemove("start it"))
	e.each(LearnerDown, learner(membership.Down, 0),
		"a learner that is down, which etcd may promote all the same", e.orRemove("restart it"))
	e.each(LearnerLagging, learner(membership.Up, membership.Lagging), "a learner that lags", func(membership.ID) string {
		return "wait; if its index does not rise, check its disk and its link to the leader"
	})
	e.each(LearnerReady, learner(membership.Up, membership.CaughtUp), "a learner that has caught up", func(id membership.ID) string {
		if v := membership.Check(e.cluster, membership.Promote(id)); !v.Allowed() {
			return fmt.Sprintf("do not promote it yet (%s)", v.Reason())
		}
		return "promote it: etcdctl member promote " + id.String()
	})
}

func (e *exam) names() {
	uses := map[string]int{}
	for _, m := range e.state.Members {
		uses[m.Name]++
	}
	e.each(DuplicateName, func(m membership.Member) bool { return m.Name != "" && uses[m.Name] > 1 },
		"a name is shared", func(membership.ID) string {
			return "go by ID; one of them may be left over from a machine that was rebuilt"
		})
}
