package moment

import (
	"iter"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// allSigns yields every input that the table can get, and some that it cannot.
func allSigns() iter.Seq[signs] {
	return func(yield func(signs) bool) {
		const flags = 9
		for n := range int(TimedOut+1) * int(Failed+1) * int(pretender+1) << flags {
			take := func(values int) int {
				digit := n % values
				n /= values
				return digit
			}
			flag := func() bool { return take(2) == 1 }
			if !yield(signs{
				answer: Answer(take(int(TimedOut + 1))), proof: Proof(take(int(Failed + 1))), view: view(take(int(pretender + 1))),
				proofIsOlder: flag(), learner: flag(), farBehind: flag(), mayLead: flag(),
				stale: flag(), led: flag(), leaderless: flag(), downIsCredible: flag(), mayBePartition: flag(),
			}) {
				return
			}
		}
	}
}

// earned says for each grade, by itself and in no order, exactly when it is given.
func earned(s signs) map[grade]bool {
	hasStatus := s.answer == Answered || s.answer == Garbled
	silent := s.answer == Refused || s.answer == NoReply || s.answer == TimedOut
	read := (s.proof == Passed || s.proof == ReadOnly) && !s.proofIsOlder && s.view != pretender
	inOutage := s.leaderless && !s.led

	runsWithoutLeader := s.answer == Logged || s.answer == Alive && inOutage ||
		hasStatus && (s.view == hasNone && !s.led || s.learner && inOutage)
	nothingAgainst := s.answer == Answered && s.view == agrees && s.proof != Failed && (s.learner || !s.farBehind)
	well := read || nothingAgainst && !runsWithoutLeader
	unreachable := silent && !s.mayLead && (s.answer != TimedOut || !s.mayBePartition)
	cutOff := hasStatus && s.view == hasNone && s.led
	return map[grade]bool{
		proved:   !s.stale && well && s.proof == Passed,
		ownWord:  !s.stale && well && s.proof != Passed,
		survivor: !s.stale && !read && runsWithoutLeader,
		down:     !s.stale && !read && s.downIsCredible && (unreachable || cutOff),
	}
}

func TestTheWholeTable(t *testing.T) {
	given := map[grade]int{}
	for s := range allSigns() {
		got, reason := gradeOf(s)
		given[got]++
		for g, want := range earned(s) {
			if want != (got == g) {
				require.Failf(t, "the table and the rule differ", "%+v has the grade %d, and should it be %d: %v", s, got, g, want)
			}
		}
		if reason != "" && got != unknown && got != down {
			require.Failf(t, "good news needs no reason", "%+v", s)
		}
	}
	assert.Len(t, given, 5, "every grade is given")
}
