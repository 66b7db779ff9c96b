package moment

import "github.com/raftguard/raftguard/membership"

// A grade is how far a member can be counted on.
type grade uint8

const (
	unknown  grade = iota
	proved         // it took an entry after the question was asked
	ownWord        // it says that it is well, as one whose disk hangs does too
	survivor       // it runs without a leader, and would vote
	down
)

// signs are all that the table reads: of one member, and then of the cluster.
type signs struct {
	answer       Answer
	proof        Proof // one that passed too slowly has failed
	proofIsOlder bool
	view         view
	learner      bool
	farBehind    bool
	mayLead      bool // others name it as their leader, or have one that did not answer

	stale      bool // later news does not fit the moment
	led        bool // a read passed, or a voter that can be believed has a leader
	leaderless bool // some member says that it has no leader
	// downIsCredible is false if a leader shows that some who seem down are not.
	downIsCredible bool
	// mayBePartition says that those that timed out are a majority by themselves.
	mayBePartition bool
}

// A view is how a member's opinion compares with the leadership that was found.
type view uint8

const (
	agrees    view = iota // or it has no opinion
	hasNone               // it has no leader
	astray                // it is in an earlier term, or follows a member that does not lead
	pretender             // it says that it leads, and another does so in a later term
)

// gradeOf is the table. The first row that applies gives the grade, and the
// reason to show if that is not what the member's own answer suggests.
func gradeOf(s signs) (grade, string) {
	hasStatus := s.answer.isStatus()
	isProofCurrent := !s.proofIsOlder && s.view != pretender
	switch {
	case s.stale:
		return unknown, ""

	// A proof outweighs whatever came before it.
	case s.proof == Passed && isProofCurrent:
		return proved, ""
	case s.proof == ReadOnly && isProofCurrent:
		return ownWord, ""

	// It gave no status, and something else shows life.
	case s.answer == Logged:
		return survivor, ""
	case s.answer == Alive && s.leaderless && !s.led:
		return survivor, ""
	case s.answer == Alive:
		return unknown, "shows signs of life, but gives no status at its client port"

	// Nothing answered. Our own silence is not enough where others show life.
	case s.answer.isSilence() && s.mayLead:
		return unknown, "does not answer here, but others have a leader, and it may be that"
	case s.answer.isSilence() && !s.downIsCredible:
		return unknown, "seems down, but there is a leader, which needs more voters than were seen up"
	case s.answer == TimedOut && s.mayBePartition:
		return unknown, "gives no answer, but enough voters are silent to be a quorum of their own, beyond a partition"
	case s.answer.isSilence():
		return down, ""
	case !hasStatus:
		return unknown, ""

	// It has no leader.
	case s.view == hasNone && !s.led:
		return survivor, ""
	case s.view == hasNone && !s.downIsCredible:
		return unknown, "has no leader, as have too many for there to be a leader for long"
	case s.view == hasNone:
		return down, "runs, but has no leader while others have one: it is cut off"
	case s.learner && s.leaderless && !s.led:
		return survivor, "" // a learner names its last leader for good

	// A status is its opinion of itself, so anything against it counts.
	case s.answer == Garbled:
		return unknown, "reports an error that is not known here"
	case s.view != agrees:
		return unknown, "is in an earlier term than others, or follows a member that does not lead"
	case s.proof == Failed:
		return unknown, "" // it is stuck, which a diagnosis reports
	case s.farBehind && !s.learner:
		return unknown, "is far behind, and may not be taking entries"
	case s.proof == Passed:
		return proved, ""
	}
	return ownWord, ""
}

func (g grade) liveness() membership.Liveness {
	return [...]membership.Liveness{
		unknown: membership.LivenessUnknown,
		proved:  membership.Up, ownWord: membership.Up, survivor: membership.Up,
		down: membership.Down,
	}[g]
}
