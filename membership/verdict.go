package membership

import (
	"errors"

	"github.com/raftguard/raftguard/quorum"
)

// A Verdict is the answer to [Check]. It works out its details and its prose
// only when asked. The zero Verdict is refused, as [ErrInvalid].
type Verdict struct {
	// Four words are the most that the compiler keeps in registers. Copying a
	// larger Verdict takes a quarter of the time of a Check.
	cluster Cluster
	change  Change
	r       *ruling
}

// A ruling is an outcome, and what it rests on besides the safety rule. It is
// never written once a Verdict has it.
type ruling struct {
	outcome   Outcome
	limits    Limits
	objection error // a policy's, if that decided the outcome
	// saved is set for a verdict that was read from JSON, and so has no cluster.
	saved *verdictJSON
}

// ruleOnly has the rulings that rest on the safety rule alone.
var ruleOnly = [...]ruling{Refused: {outcome: Refused}, Undecided: {outcome: Undecided}, Allowed: {outcome: Allowed}}

// stored returns a pointer for a Verdict to keep. Most verdicts share one from
// ruleOnly, and so cost no allocation.
func (r *ruling) stored() *ruling {
	if r.objection == nil && r.limits == (Limits{}) {
		return &ruleOnly[r.outcome]
	}
	own := *r
	return &own
}

func (v Verdict) ruling() *ruling {
	if v.r == nil {
		return &ruleOnly[Refused]
	}
	return v.r
}

func (v Verdict) objection() error { return v.ruling().objection }

// Outcome is one of the three answers. The zero Outcome is [Refused].
type Outcome uint8

// The values of [Outcome].
const (
	Refused   Outcome = iota // however the unknown facts turn out
	Undecided                // it depends on them: see [Verdict.Probe]
	Allowed                  // however they turn out
)

// String returns "refused", "undecided" or "allowed".
func (o Outcome) String() string { return nameOf(o, "refused", "undecided", "allowed") }

// Outcome returns the answer.
func (v Verdict) Outcome() Outcome { return v.ruling().outcome }

// Allowed reports whether the change may be made. An undecided one may not.
func (v Verdict) Allowed() bool { return v.Outcome() == Allowed }

// Reason returns why the change is not allowed, or "" if it is. Of a refusal,
// it is the first reason that applies however the unknown facts turn out.
func (v Verdict) Reason() Reason {
	switch {
	case v.Outcome() == Allowed:
		return ""
	case v.Outcome() == Undecided:
		return ErrUnknownFacts
	case v.ruling().saved != nil:
		return v.ruling().saved.Reason
	case v.objection() != nil:
		return reasonIn(v.objection())
	}
	var e effect
	e.measureWithin(v.ruling().limits, v.cluster, v.change)
	return e.rule(best)
}

func reasonIn(objection error) Reason {
	var r Reason
	if errors.As(objection, &r) && r != "" {
		return r
	}
	return ErrPolicy
}

// Before returns the tallies that the verdict rests on: see [Cluster.Standing].
func (v Verdict) Before() quorum.Config { return v.cluster.Standing() }

// After returns the same for the cluster that [Cluster.Apply] would return, or
// the tallies before if the change cannot be applied.
func (v Verdict) After() quorum.Config {
	if e := effectOf(v.cluster, v.change, Limits{}); e.applicable() {
		return e.after
	}
	return v.Before()
}

// Err returns nil if the change is allowed, and otherwise a [*VerdictError].
func (v Verdict) Err() error {
	if v.Allowed() {
		return nil
	}
	return &VerdictError{Verdict: v}
}

// A VerdictError is a refused or undecided verdict as an error. It matches the
// verdict's [Reason], and the error of the policy that objected. The zero
// VerdictError holds the zero Verdict.
type VerdictError struct {
	Verdict Verdict
}

// Error returns the verdict's headline and explanation on one line.
func (e *VerdictError) Error() string { return e.Verdict.String() + ": " + e.Verdict.Explanation() }

// Unwrap returns the reason, and the policy's error if there is one.
func (e *VerdictError) Unwrap() []error {
	if e.Verdict.objection() != nil {
		return []error{e.Verdict.Reason(), e.Verdict.objection()}
	}
	return []error{e.Verdict.Reason()}
}

func (v Verdict) effect() *effect { return effectOf(v.cluster, v.change, v.ruling().limits) }
