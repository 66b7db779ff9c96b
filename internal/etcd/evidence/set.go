package evidence

import (
	"bytes"
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/membership"
)

// maxFacts bounds what is kept of each kind of fact that is not a member.
const maxFacts = 16 * membership.MaxMembers

// A Set gathers facts. It keeps only the latest of each, so its size follows
// that of the cluster and not that of the input. The zero Set is empty and ready.
//
// Once a fact is unusable the Set keeps that error, and Weigh returns it.
type Set struct {
	err error
	// added counts the facts so far, and so gives each its place in the input.
	added int

	snapshot   *membership.Cluster
	snapshotAt Place
	firstAt    *Place // of the first fact that is not a snapshot

	cluster   uint64
	clusterAt Place

	lists    listHistory
	changes  map[membership.ID]Change
	statuses series
	proofs   series
	running  map[membership.ID]Running
	disks    map[membership.ID]Disk
	alarms   map[membership.Alarm]bool
	cuts     []membership.Cut
	pending  bool
	mentions map[target]Mention // the latest of each

	logs     logbook
	errors   []SeenError
	platform advice.Platform
}

// Err returns the first error so far.
func (s *Set) Err() error { return s.err }

// Fail records that the input cannot be used, unless there is an earlier error.
func (s *Set) Fail(at Place, format string, args ...any) {
	if s.err == nil {
		s.err = errorAt(at, format, args...)
	}
}

// admit counts a fact that is not a snapshot, and returns its place in the input.
func (s *Set) admit(at Place) int {
	if s.firstAt == nil {
		s.firstAt = &at
		s.changes = map[membership.ID]Change{}
		s.running = map[membership.ID]Running{}
		s.disks = map[membership.ID]Disk{}
		s.alarms = map[membership.Alarm]bool{}
		s.mentions = map[target]Mention{}
	}
	if max(len(s.statuses.latest), len(s.proofs.latest), len(s.alarms), len(s.changes), len(s.disks), len(s.mentions)) > maxFacts {
		s.Fail(at, TooManyMembers)
	}
	s.added++
	return s.added
}

// AddClusterID adds the ID in a response's header. Zero is none.
func (s *Set) AddClusterID(at Place, id uint64) {
	switch {
	case id == 0:
	case s.cluster == 0:
		s.cluster = id
		s.clusterAt = at
	case s.cluster != id:
		s.Fail(at, "there are two cluster IDs: %x here, and %x at %v, so these are two clusters; %s", id, s.cluster, s.clusterAt, twoClustersRemedy)
	}
}

// AddStatus adds a member's answer.
func (s *Set) AddStatus(status Status) {
	if status.ID == 0 {
		s.Fail(status.At, "a status has no member ID; run: %s", advice.Tools{}.Command(advice.AskStatus))
	}
	s.AddClusterID(status.At, status.Cluster)
	status.HasLeader = status.Leader != 0 || status.HasLeader && !status.NoLeader && !status.UnknownError
	status.NoLeader = status.NoLeader && status.Leader == 0
	s.statuses.add(&reply{at: status.At, order: s.admit(status.At), target: targetOf(status.Endpoint, status.ID), status: &status})
}

// AddFailure adds a status call that got no answer.
func (s *Set) AddFailure(f Failure) {
	s.statuses.add(&reply{at: f.At, order: s.admit(f.At), target: targetOf(f.Endpoint, f.ID), cause: f.Cause})
}

// AddProof adds an attempt at a proof. One that passed outweighs the statuses
// that were added before it.
func (s *Set) AddProof(p Proof) {
	s.proofs.add(&reply{at: p.At, order: s.admit(p.At), target: targetOf(p.Endpoint, p.ID), outcome: p.Outcome})
}

// AddFailedHealthRun says that some health check failed, of those that were just
// added. If none of them shows that, the line that did is missing.
func (s *Set) AddFailedHealthRun(at Place) {
	for _, r := range s.proofs.latest {
		// An alarm makes a member unhealthy although its read passed.
		if r.outcome != Passed || len(s.alarms) > 0 {
			return
		}
	}
	s.AddProof(Proof{At: at, Outcome: FailedUnlessLearner})
}

// HasProofs reports whether any proof was added.
func (s *Set) HasProofs() bool { return len(s.proofs.latest) > 0 }

// EndRun says that the output of a command has ended.
func (s *Set) EndRun() {
	s.statuses.trailing = nil
	s.statuses.current = nil
	s.proofs.current = nil
}

// StartOutput says that a table or a document begins. It belongs to the same
// run as any failures just before it, since etcdctl prints those first.
func (s *Set) StartOutput() {
	if s.statuses.current != nil && len(s.statuses.current.positions) > 0 {
		s.statuses.current = nil
	}
	s.proofs.current = nil
}

// AddMention adds bad news about an address or a member. It matters only after
// good news, so one that comes first is not kept.
func (s *Set) AddMention(m Mention) {
	const maxAddress = 300 // a host name and a port
	if len(s.statuses.latest)+len(s.proofs.latest) == 0 || len(m.Address) > maxAddress {
		return
	}
	m.order = s.admit(m.At)
	m.Address = strings.Clone(m.Address) // so that its line can be freed
	s.mentions[targetOf(m.Address, m.ID)] = m
}

// AddRunning adds a member that answers on a port other than its client port.
func (s *Set) AddRunning(r Running) {
	s.admit(Place{})
	s.running[r.ID] = r
}

// AddChange adds a change that was made.
func (s *Set) AddChange(c Change) {
	s.admit(c.At)
	// A member is added, promoted and removed in that order, and its ID is never
	// used again. So the action tells which is the latest.
	if c.Action >= s.changes[c.ID].Action {
		s.changes[c.ID] = c
	}
}

// AddAlarm adds an alarm that is raised.
func (s *Set) AddAlarm(at Place, a membership.Alarm) {
	s.admit(at)
	s.alarms[a] = true
}

// AddCut adds two members that do not reach each other.
func (s *Set) AddCut(a, b membership.ID) {
	s.admit(Place{})
	s.cuts = append(s.cuts, membership.Cut{a, b})
}

// AddPendingChange says that the members have not all applied a change.
func (s *Set) AddPendingChange() {
	s.admit(Place{})
	s.pending = true
}

// AddPlatform adds a sign of what runs etcd.
func (s *Set) AddPlatform(name advice.Platform) {
	s.platform = advice.Likelier(s.platform, name)
}

// AddSnapshot adds a cluster that was concluded earlier. It stands alone.
func (s *Set) AddSnapshot(at Place, c membership.Cluster) {
	if s.snapshot == nil {
		s.snapshot = &c
		s.snapshotAt = at
		return
	}
	// A cluster that was read from a snapshot always has one.
	first, _ := s.snapshot.MarshalJSON()
	second, _ := c.MarshalJSON()
	if !bytes.Equal(first, second) {
		s.Fail(at, "this snapshot differs from the one at %v; give only one", s.snapshotAt)
	}
}
