package membership

import "errors"

// Check judges a change by the safety rule, and then by the policies in order.
// With no policies it does not allocate.
func Check(c Cluster, ch Change, policies ...Policy) Verdict {
	return Limits{}.Check(c, ch, policies...)
}

// Limits are a caller's own bounds on top of the safety rule. A zero field
// sets no bound. A cluster that is outside a bound may still move towards it.
type Limits struct {
	// MaxLearners refuses a change that raises the learners above this number.
	MaxLearners int
	// MinVoters refuses a change that lowers the voters below this number.
	MinVoters int
	// MinTolerance refuses to remove, demote or stop a voter, or to add one
	// outright, if the tolerance would then be below this number. Promotion
	// cannot lower the tolerance, and is not held to it.
	MinTolerance int
}

// Check is like the function [Check], with the limits in force.
func (l Limits) Check(c Cluster, ch Change, policies ...Policy) (v Verdict) {
	v.cluster, v.change, v.limits = c, ch, l
	var e effect
	e.measure(c.get(), ch, &l)
	switch {
	case e.rule(worst, &l) == "":
		v.outcome = Allowed
	case e.rule(best, &l) == "":
		v.outcome = Undecided
	default:
		return v
	}
	if len(policies) > 0 {
		v.consult(policies)
	}
	return v
}

// A Policy is a further condition on changes. It is asked only about changes
// that the safety rule does not refuse, so it can never allow an unsafe one.
type Policy interface {
	// Admit returns nil if the policy has no objection. An error that matches
	// [ErrUnknownFacts] leaves the verdict undecided, and any other refuses,
	// with the [Reason] that it wraps or else with [ErrPolicy].
	Admit(c Cluster, ch Change) error
}

func (v *Verdict) consult(policies []Policy) {
	for _, p := range policies {
		err := errors.New("a policy is nil")
		if p != nil {
			err = p.Admit(v.cluster, v.change)
		}
		switch {
		case err == nil:
		case !errors.Is(err, ErrUnknownFacts):
			v.outcome, v.objection = Refused, err
			return
		case v.outcome == Allowed:
			v.outcome, v.objection = Undecided, err
		}
	}
}
