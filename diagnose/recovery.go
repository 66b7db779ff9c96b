package diagnose

import (
	"fmt"
	"slices"

	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/membership"
)

// A Recovery is the way back from lost quorum. The zero Recovery is never returned.
type Recovery struct {
	// Revive is the fewest of the Candidates that must come back. In a joint
	// configuration it matters which: each half needs its majority.
	Revive int
	// Candidates are the voters that are not known to be up.
	Candidates []membership.ID
	// ForceFrom is the member to force a new cluster from, as the last resort:
	// the voter with the highest commit index, among those that are up or whose
	// log end is known. It is never a learner, or one that a CORRUPT alarm names.
	//
	// It is zero if there is no such voter, if Compare is not empty, or if
	// [Options.Findings] has [TwoClusters]. While a member that is up still
	// leads, the Steps leave out the last resort, and nothing must be forced yet.
	ForceFrom membership.ID
	// Steps are the instructions, in order. The first line of each is a sentence.
	// Any further lines are the commands for it, to give to a shell together.
	Steps []string

	// Compare lists the voters whose commit index is needed to name ForceFrom.
	Compare []membership.ID
	// Loss is what forcing from ForceFrom would lose. Without a ForceFrom it is
	// [LossPossible].
	Loss Loss
	// LostEntries is the fewest committed entries that forcing would lose. It is
	// zero unless the Loss is [LossCertain].
	LostEntries uint64
	// RestoreFrom is a learner whose data is newer than any usable voter's, or
	// zero. A cluster cannot be forced from a learner, so the Steps then restore
	// its database, and do not force from ForceFrom.
	RestoreFrom membership.ID
}

func votes(m membership.Member) bool     { return m.Role.Votes() }
func isLearner(m membership.Member) bool { return m.Role == membership.Learner }

func (e *exam) recovery() *Recovery {
	r := &Recovery{
		Candidates: e.ids(func(m membership.Member) bool { return m.Role.Votes() && m.Presence() != membership.Up }),
		Revive:     e.cluster.Shortfall(),
		Loss:       LossPossible,
	}
	revive := fmt.Sprintf("bring back at least %d of these voters, with the data they had: %s", r.Revive, e.cluster.Describe(r.Candidates...))
	if e.state.Joint {
		revive += "; each half of the joint configuration needs its majority"
	}
	r.Steps = append(r.Steps, revive)
	if slices.ContainsFunc(e.state.Alarms, func(a membership.Alarm) bool { return a.Type == membership.NoSpace }) {
		r.Steps = append(r.Steps, e.tools.Word(advice.Say("once quorum is back, free space or raise the quota, and only then disarm").
			Run(advice.FreeSpace).Run(advice.Disarm)).Steps()...)
	}

	// Whatever the count, a cluster may still be taking writes. Forcing would
	// then split it in two.
	if e.state.TwoClusters || slices.ContainsFunc(e.options.Findings, func(f Finding) bool { return f.Code == TwoClusters }) {
		r.Steps = append(r.Steps, "the evidence is of two clusters, and the other may be taking writes: force nothing and wipe nothing "+
			"until you know which one to keep, and then ask again about that one alone")
		return r
	}
	lastResort := e.lastResort(r)
	if leader, ok := e.cluster.Member(e.state.Leader); ok && leader.Presence() == membership.Up {
		r.Steps = append(r.Steps, fmt.Sprintf("look again in 10 s: if %v still leads, it reaches a quorum that you do not, and nothing must be forced; "+
			"if it has stepped down, the answer then gives the last resort", leader))
		return r
	}
	r.Steps = append(r.Steps, lastResort...)
	return r
}

// lastResort chooses the data to start a new cluster from, records that in r,
// and returns the steps.
func (e *exam) lastResort(r *Recovery) (steps []string) {
	source, unranked := e.newest(votes)
	reckoned := e.reckon(source)
	r.ForceFrom = source.ID
	r.Compare = unranked
	r.Loss = reckoned.loss
	r.LostEntries = reckoned.entries

	outage := advice.Outage{
		Method:     advice.Force,
		Source:     source,
		Down:       e.votersThatAre(membership.Down),
		Alarms:     e.state.Alarms,
		HasLearner: e.cluster.Counts().Learners > 0,
	}
	cost := reckoned.why
	learner := e.newestLearner()
	noVoter := source.ID == 0 && len(unranked) == 0
	switch {
	case learner.ID != 0 && (noVoter || r.Loss == LossCertain && commitOf(learner) > commitOf(source)):
		r.RestoreFrom = learner.ID
		outage.Method = advice.RestoreDatabase
		outage.Source = learner
		cost = e.costOfRestoring(learner, reckoned)
	case noVoter:
		outage.Method = advice.RestoreBackup
		cost = "no member is known to have data to start from, so if no disk can be read, every write since your latest backup is lost"
	}
	outage.Release = e.releaseOf(outage.Source.ID)

	if why := e.whyInspect(r); why != "" {
		steps = append(steps, e.tools.Inspection(outage, why)...)
	}
	steps = append(steps, "the rest is the last resort, only if they cannot come back: "+cost)
	if slices.Contains(e.state.Alarms, membership.Alarm{Type: membership.Corrupt}) {
		steps = append(steps, "a CORRUPT alarm names no member, so any of them may have wrong data: "+
			"find which in their logs first, and do not go on from that one")
	}
	return append(steps, e.tools.LastResort(outage)...)
}

// newestLearner returns the learner that is known to be furthest on, if any has usable data.
func (e *exam) newestLearner() membership.Member {
	learners := e.members(func(m membership.Member) bool { return isLearner(m) && e.hasUsableData(m) })
	if len(learners) == 0 {
		return membership.Member{}
	}
	return slices.MaxFunc(learners, compareAsSources)
}

func (e *exam) costOfRestoring(learner membership.Member, forcing reckoning) string {
	const instead = "No cluster can be forced from a learner, so these steps restore the database of %v, " +
		"which keeps what it has applied; later writes may still be lost"
	if forcing.loss == LossCertain {
		return forcing.why + ". " + fmt.Sprintf(instead, learner)
	}
	return "no voter is known to have data to start from. " + fmt.Sprintf(instead, learner)
}

// whyInspect says whose logs could change the advice, or returns "". A member
// that seems down is among them: one that restarted without quorum looks the
// same at its client port, and may well have the newest data.
func (e *exam) whyInspect(r *Recovery) string {
	if len(r.Compare) > 0 {
		return "before any last resort, find out who has the newest data: no source can be named without the position of " +
			e.cluster.Describe(r.Compare...)
	}
	unread := e.ids(func(m membership.Member) bool {
		mayHaveData := !m.Unstarted || m.Liveness == membership.Up
		return mayHaveData && !hasLogEnd(m)
	})
	if r.Loss == LossNone || len(unread) == 0 {
		return ""
	}
	return "before any last resort, find out who has the newest data: how far the log goes is not known for " + e.cluster.Describe(unread...)
}
