// Package membershiptest helps to test code that decides on, or makes, membership changes.
package membershiptest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// Sketch builds a cluster from a line such as "leader up down learner:up:lagging".
//
// Each word is a member, with the IDs 1, 2, 3 and the names a, b, c. It is a
// started, caught-up voter of unknown liveness, as changed by its parts:
//
//	leader                                up, and the leader
//	up down unknown unstarted             liveness
//	learner incoming outgoing demoting    role; the last three make the cluster joint
//	lagging unsynced                      sync
//	unconfirmed corrupt                   up on its own word; named by a CORRUPT alarm
//	stuck planned                         it failed a proof; it has a planned outage
//	last=TERM/INDEX                       the end of its log
//	index=N zone=Z name=N                 an index leaves the sync unknown
//
// The words no-leader, pending, nospace, incomplete, observed, two-clusters,
// learner-update=unknown|unsafe, cut=ID-ID and removed=ID are about the cluster.
// Sketch panics on a line that it cannot build.
func Sketch(line string) membership.Cluster {
	var s membership.State
	for _, word := range strings.Fields(line) {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "no-leader":
			s.NoLeader = true
		case "pending":
			s.ChangePending = true
		case "nospace":
			s.Alarms = append(s.Alarms, membership.Alarm{Member: 1, Type: membership.NoSpace})
		case "incomplete":
			s.Incomplete = true
		case "observed":
			s.Links = membership.LinksUnproved
		case "two-clusters":
			s.TwoClusters = true
		case "learner-update":
			s.LearnerUpdate = map[string]membership.Safety{"unknown": membership.SafetyUnknown, "unsafe": membership.Unsafe}[value]
		case "cut":
			a, b, _ := strings.Cut(value, "-")
			s.Cuts = append(s.Cuts, membership.Cut{must(membership.ParseID(a)), must(membership.ParseID(b))})
		case "removed":
			s.Removed = append(s.Removed, must(membership.ParseID(value)))
		default:
			sketchMember(&s, word)
		}
	}
	return must(membership.Build(s))
}

func sketchMember(s *membership.State, word string) {
	n := len(s.Members)
	m := membership.Member{
		ID: membership.ID(n + 1), Name: string(rune('a' + n%26)), PeerURLs: []string{fmt.Sprintf("https://m%d.example:2380", n+1)},
		Role: membership.Voter, Started: true, Sync: membership.CaughtUp,
	}
	for _, part := range strings.Split(word, ":") {
		switch key, value, _ := strings.Cut(part, "="); key {
		case "leader":
			m.Liveness, s.Leader = membership.Up, m.ID
		case "up":
			m.Liveness = membership.Up
		case "down":
			m.Liveness = membership.Down
		case "unknown":
			m.Liveness = membership.LivenessUnknown
		case "unstarted":
			m.Started, m.Unstarted, m.Name, m.Sync = false, true, "", membership.SyncUnknown
		case "learner":
			m.Role = membership.Learner
		case "incoming":
			m.Role, s.Joint = membership.Incoming, true
		case "outgoing":
			m.Role, s.Joint = membership.Outgoing, true
		case "demoting":
			m.Role, s.Joint = membership.Demoting, true
		case "lagging":
			m.Sync = membership.Lagging
		case "unsynced":
			m.Sync = membership.SyncUnknown
		case "index":
			m.Index, m.Sync = membership.IndexAt(must(strconv.ParseUint(value, 10, 64))), membership.SyncUnknown
		case "unconfirmed":
			m.Liveness = membership.Up
			m.Unconfirmed = true
		case "stuck":
			m.Stuck = true
		case "planned":
			m.Planned = true
		case "corrupt":
			s.Alarms = append(s.Alarms, membership.Alarm{Member: m.ID, Type: membership.Corrupt})
		case "last":
			term, index, _ := strings.Cut(value, "/")
			m.LastTerm = must(strconv.ParseUint(term, 10, 64))
			m.LastIndex = membership.IndexAt(must(strconv.ParseUint(index, 10, 64)))
		case "zone":
			m.Zone = value
		case "name":
			m.Name = value
		default:
			panic("membershiptest: unknown word " + part)
		}
	}
	s.Members = append(s.Members, m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
