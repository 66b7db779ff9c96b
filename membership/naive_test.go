package membership_test

import (
	"math/bits"
	"slices"

	. "github.com/raftguard/raftguard/membership"
)

// The naive reference, written from docs/rule.md. It shares nothing with the shipped rule: it has sets
// where that has tallies, and tries every world where that tries two.

// A set has one bit for each member's position; newcomers follow the members.
type set uint32

func (s set) size() int { return bits.OnesCount32(uint32(s)) }

// halves is a configuration. An empty old half means that it is simple.
type halves struct{ old, new set }

// spare returns how many of up may go while more than half of each half is left.
func (h halves) spare(up set) int {
	of := func(voters set) int {
		needed := 0
		for 2*needed <= voters.size() {
			needed++
		}
		return (voters & up).size() - needed
	}
	if h.old == 0 {
		return of(h.new)
	}
	return min(of(h.old), of(h.new))
}

// question is a cluster and a change, as sets.
type question struct {
	state  State
	kind   Kind
	limits Limits

	before, after              halves
	learners, learnersAfter    set
	promoted, stopped, crowned set
	faults                     []Reason
}

func ask(s State, ch Change, l Limits) *question {
	q := &question{state: s, kind: ch.Kind(), limits: l}
	for i, m := range s.Members {
		bit := set(1) << i
		if m.Role == Voter || m.Role == Incoming {
			q.before.new |= bit
		}
		if s.Joint && m.Role != Learner && m.Role != Incoming {
			q.before.old |= bit
		}
		if m.Role == Learner {
			q.learners |= bit
		}
	}
	q.after, q.learnersAfter = q.before, q.learners
	for n, p := range ch.Parts() {
		q.apply(p, set(1)<<(len(s.Members)+n))
	}
	if q.kind == KindLeaveJoint {
		q.after.old = 0
	}

	q.fault(ErrLastVoter, q.after.new == 0)
	q.fault(ErrTooManyLearners, l.MaxLearners > 0 && q.learnersAfter.size() > l.MaxLearners && q.learnersAfter.size() > q.learners.size())
	q.fault(ErrInJoint, s.Joint && q.kind != KindLeaveJoint && q.kind != KindStop && q.kind != KindTransferLeader)
	q.fault(ErrNotJoint, !s.Joint && q.kind == KindLeaveJoint)
	q.fault(ErrChangePending, s.ChangePending)
	return q
}

func (q *question) fault(r Reason, applies bool) {
	if applies {
		q.faults = append(q.faults, r)
	}
}

func (q *question) apply(p Change, fresh set) {
	at := slices.IndexFunc(q.state.Members, func(m Member) bool { return m.ID == p.ID() })
	adds := p.Kind() == KindAddVoter || p.Kind() == KindAddLearner
	q.fault(ErrIDRemoved, slices.Contains(q.state.Removed, p.ID()))
	q.fault(ErrNotFound, at < 0 && !adds)
	q.fault(ErrIDExists, at >= 0 && adds)
	bit := fresh
	if at >= 0 {
		bit = 1 << at
	}
	learner := q.learners&bit != 0
	switch p.Kind() {
	case KindAddVoter:
		q.after.new |= bit
	case KindAddLearner:
		q.learnersAfter |= bit
	case KindPromote:
		q.fault(ErrNotLearner, !learner)
		q.after.new, q.learnersAfter, q.promoted = q.after.new|bit, q.learnersAfter&^bit, q.promoted|bit
	case KindDemote:
		q.fault(ErrNotVoter, learner)
		q.after.new, q.learnersAfter = q.after.new&^bit, q.learnersAfter|bit
	case KindRemove:
		q.after.new, q.learnersAfter = q.after.new&^bit, q.learnersAfter&^bit
	case KindStop:
		q.stopped |= bit
	case KindUpdate:
		if (q.before.old | q.before.new) != bit {
			q.stopped |= bit
		}
	case KindJoint, KindEnterJoint, KindLeaveJoint:
		q.fault(ErrInvalid, true)
	case KindTransferLeader:
		q.fault(ErrNotVoter, learner)
		q.crowned = bit
	}
}

var malformedInOrder = []Reason{
	ErrIDRemoved, ErrNotFound, ErrIDExists, ErrNotLearner, ErrNotVoter, ErrLastVoter,
	ErrTooManyLearners, ErrInJoint, ErrNotJoint, ErrChangePending,
}

// in returns the reason to refuse in one fully known world.
func (q *question) in(up, caughtUp set) Reason {
	for _, r := range malformedInOrder {
		if slices.Contains(q.faults, r) {
			return r
		}
	}
	corrupt := q.where(func(m Member) bool { return slices.Contains(q.state.Alarms, Alarm{Member: m.ID, Type: Corrupt}) })
	leftAlone := set(0)
	if q.after.new.size() == 1 && q.after != q.before && (q.before.old|q.before.new).size() > 1 {
		leftAlone = q.after.new
	}
	during := q.after
	if q.kind == KindJoint || q.kind == KindEnterJoint {
		during.old = q.before.new
	}
	switch left := up &^ q.stopped; {
	case q.before.spare(up) < 0:
		return ErrNoQuorum
	case q.state.NoLeader:
		return ErrNoLeader
	case corrupt&(q.promoted|q.crowned|leftAlone) != 0:
		return ErrCorruptMember
	case q.promoted&q.where(func(m Member) bool { return !m.Started }) != 0:
		return ErrLearnerNotStarted
	case q.promoted&^up != 0:
		return ErrLearnerDown
	case q.promoted&^caughtUp != 0:
		return ErrLearnerLagging
	case q.crowned&^up != 0, q.crowned&^caughtUp&^q.where(func(m Member) bool { return m.ID == q.state.Leader }) != 0:
		return ErrTargetNotReady
	case during.spare(left) < 0, q.after.spare(left) < 0, !q.canBeLed(left):
		return ErrNoQuorumAfter
	case q.after.new.size() < q.limits.MinVoters && q.after.new.size() < q.before.new.size():
		return ErrBelowMinVoters
	case q.sinks(q.before.new, q.after.new, up, left), q.after.old != 0 && q.sinks(q.before.old, q.after.old, up, left):
		return ErrBelowMinTolerance
	}
	return ""
}

// sinks reports whether a half's tolerance falls, and ends under the limit.
func (q *question) sinks(before, after, up, left set) bool {
	was, is := halves{new: before}.spare(up), halves{new: after}.spare(left)
	return is < was && is < q.limits.MinTolerance
}

// canBeLed reports whether whoever leads afterwards reaches a quorum: the
// target of a transfer, or a leader that stays and runs, or else any voter.
func (q *question) canBeLed(up set) bool {
	after := q.after
	if q.kind == KindEnterJoint {
		after.old = q.before.new
	}
	candidates := up & (after.old | after.new)
	if leader := candidates & q.where(func(m Member) bool { return m.ID == q.state.Leader }); leader != 0 {
		candidates = leader
	}
	if q.crowned != 0 {
		candidates = q.crowned
	}
	for i, candidate := range q.state.Members {
		cutOff := q.where(func(m Member) bool {
			return slices.Contains(q.state.Cuts, Cut{m.ID, candidate.ID}) || slices.Contains(q.state.Cuts, Cut{candidate.ID, m.ID})
		})
		if candidates&(1<<i) != 0 && after.spare(up&^cutOff) >= 0 {
			return true
		}
	}
	return false
}

func (q *question) where(match func(Member) bool) (s set) {
	for i := range q.state.Members {
		if match(q.state.Members[i]) {
			s |= 1 << i
		}
	}
	return s
}

func eachSubset(of set, visit func(set)) {
	for sub := of; ; sub = (sub - 1) & of {
		if visit(sub); sub == 0 {
			return
		}
	}
}

// answer tries every world.
func (q *question) answer() (Outcome, Reason) {
	up := q.where(func(m Member) bool { return m.Liveness == Up })
	maybeUp := q.where(func(m Member) bool { return m.Liveness == LivenessUnknown && m.Started })
	caughtUp := q.where(func(m Member) bool { return m.Sync == CaughtUp })
	maybeCaughtUp := q.where(func(m Member) bool { return m.Sync == SyncUnknown }) & (q.promoted | q.crowned)
	allowed, refused := false, false
	eachSubset(maybeUp, func(u set) {
		eachSubset(maybeCaughtUp, func(c set) {
			r := q.in(up|u, caughtUp|c)
			allowed, refused = allowed || r == "", refused || r != ""
		})
	})
	switch {
	case !refused:
		return Allowed, ""
	case allowed:
		return Undecided, ErrUnknownFacts
	}
	return Refused, q.in(up|maybeUp, caughtUp|maybeCaughtUp)
}
