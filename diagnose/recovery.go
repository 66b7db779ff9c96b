package diagnose

import (
	"fmt"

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
	// the up voter with the highest index, never a learner. It is zero if no
	// voter is up, or if several are and their indexes are not all known.
	ForceFrom membership.ID
	// Steps are the instructions, in order.
	Steps []string
}

func (e *exam) recovery() *Recovery {
	r := &Recovery{
		Candidates: e.ids(func(m membership.Member) bool { return m.Role.Votes() && m.Presence() != membership.Up }),
		Revive:     e.shortfall(),
		ForceFrom:  e.bestSurvivor(),
	}
	revive := fmt.Sprintf("bring back at least %d of these voters, with the data they had: %s", r.Revive, e.cluster.Describe(r.Candidates...))
	if e.state.Joint {
		revive += "; each half of the joint configuration needs its majority"
	}
	r.Steps = append(r.Steps, revive)
	if leader, ok := e.cluster.Member(e.state.Leader); ok && leader.Presence() == membership.Up {
		r.Steps = append(r.Steps, fmt.Sprintf("look again in 10 s: if %v still leads, it reaches a quorum that you do not, and nothing must be forced", leader))
	}
	if e.outOfSpace() {
		r.Steps = append(r.Steps, "once quorum is back, free space or raise the quota, and only then disarm: etcdctl alarm disarm")
	}
	r.Steps = append(r.Steps, e.lastResort(r.ForceFrom)...)
	return r
}

// shortfall counts a voter that is in both halves once: reviving it helps both.
func (e *exam) shortfall() int {
	config := e.cluster.Quorum()
	if !config.Joint() {
		return config.Shortfall()
	}
	shared := e.ids(func(m membership.Member) bool { return m.Role == membership.Voter && m.Presence() != membership.Up })
	in, out := config.Incoming.Shortfall(), config.Outgoing.Shortfall()
	return in + out - min(in, out, len(shared))
}

func (e *exam) bestSurvivor() membership.ID {
	up := e.votersThatAre(membership.Up)
	var best membership.ID
	var highest uint64
	for _, id := range up {
		m, _ := e.cluster.Member(id)
		index, known := m.Index.Value()
		if !known && len(up) > 1 {
			return 0
		}
		if best == 0 || index > highest {
			best, highest = id, index
		}
	}
	return best
}

func (e *exam) outOfSpace() bool {
	for _, a := range e.state.Alarms {
		if a.Type == membership.NoSpace {
			return true
		}
	}
	return false
}

func (e *exam) lastResort(from membership.ID) []string {
	source := e.cluster.Describe(from)
	switch up := e.votersThatAre(membership.Up); {
	case len(up) == 0:
		source = "the voter with the highest index, once one runs (if none can, restore a snapshot)"
	case from == 0:
		source = "whichever of " + e.cluster.Describe(up...) + " has the highest RAFT INDEX in etcdctl endpoint status"
	}
	if unknown := e.votersThatAre(membership.LivenessUnknown); len(unknown) > 0 {
		source += ", unless one not yet asked is up and further on: " + e.cluster.Describe(unknown...)
	}
	steps := []string{
		"last resort, only if they cannot come back, because acknowledged writes may be lost: " +
			"stop every member, and back up each data directory",
		"force a new cluster from " + source + "; never from a learner. Start it once with --force-new-cluster " +
			"(k3s and RKE2: --cluster-reset), then take the flag off, or the next restart evicts new members",
	}
	if e.outOfSpace() {
		steps = append(steps, "the alarm survives that: free space, then disarm")
	}
	return append(steps, "wipe the other members' data directories, and add them back one learner at a time")
}
