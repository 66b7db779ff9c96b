// Package diagnose says what is wrong with a cluster, and gives the way back
// from lost quorum. Its advice is worded for etcd.
package diagnose

import (
	"fmt"

	"github.com/raftguard/raftguard/membership"
)

// A Report is the result of [Examine]. The zero Report is that of a healthy cluster.
type Report struct {
	// Findings are in the order in which to deal with them.
	Findings []Finding
	// Recovery is nil unless quorum is certainly lost.
	Recovery *Recovery
}

// A Finding is one thing to know about a cluster. The zero Finding is never returned.
type Finding struct {
	Code    Code
	Members []membership.ID // those concerned, if any
	Message string
	Remedy  string
}

// A Code is the stable name of a [Finding]. Later releases may add codes.
type Code string

// The findings, in the order of a [Report].
const (
	QuorumLost       Code = "quorum-lost"
	QuorumUncertain  Code = "quorum-uncertain"
	NoLeader         Code = "no-leader"
	Alarm            Code = "alarm"
	OrphanAlarm      Code = "orphan-alarm" // an alarm whose member was removed
	VoterDown        Code = "voter-down"
	VoterUnstarted   Code = "voter-unstarted"
	NoTolerance      Code = "no-tolerance"
	EvenVoters       Code = "even-voters"
	ZoneLoss         Code = "zone-loss"
	LearnerUnstarted Code = "learner-unstarted"
	LearnerDown      Code = "learner-down"
	LearnerLagging   Code = "learner-lagging"
	LearnerReady     Code = "learner-ready"
	DuplicateName    Code = "duplicate-name"
)

// Examine returns what is wrong with c. It reads each member's sync, not its
// index: package promote derives one from the other. The zero Cluster is an error.
func Examine(c membership.Cluster) (Report, error) {
	e := &exam{cluster: c, state: c.State(), status: c.Quorum().Status()}
	if len(e.state.Members) == 0 {
		return Report{}, fmt.Errorf("%w cluster: it has no members", membership.ErrInvalid)
	}
	e.quorum()
	e.alarms()
	e.voters()
	e.margins()
	e.learners()
	e.names()
	return e.report, nil
}
