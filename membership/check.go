package membership

import "errors"

// Check judges a change by the safety rule, and then by the policies in order.
// It does not allocate, unless a policy does or objects.
func Check(c Cluster, ch Change, policies ...Policy) Verdict {
	if len(policies) > 0 {
		return Limits{}.Check(c, ch, policies...)
	}
	e := effect{cluster: c.get()}
	e.measure(ch)
	return Verdict{c, ch, &bare[e.outcome()]}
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
func (l Limits) Check(c Cluster, ch Change, policies ...Policy) Verdict {
	var e effect
	e.measureWithin(c, ch, l)
	outcome, objection := e.outcome(), error(nil)
	for i := 0; i < len(policies) && outcome != Refused; i++ {
		if theirs, err := consult(policies[i], c, ch); theirs < outcome {
			outcome, objection = theirs, err
		}
	}
	if l == (Limits{}) && objection == nil {
		return Verdict{c, ch, &bare[outcome]}
	}
	return Verdict{c, ch, &ruling{outcome, l, objection}}
}

func (e *effect) outcome() Outcome {
	switch {
	case e.rule(worst) == "":
		return Allowed
	case e.cluster.unknowns && e.rule(best) == "":
		return Undecided
	}
	return Refused
}

// A Policy is a further condition on changes. It is asked only about changes
// that the safety rule does not refuse, so it can never allow an unsafe one.
type Policy interface {
	// Admit returns nil if the policy has no objection. An error that matches
	// [ErrUnknownFacts] leaves the verdict undecided, and any other refuses,
	// with the [Reason] that it wraps or else with [ErrPolicy].
	Admit(c Cluster, ch Change) error
}

func consult(p Policy, c Cluster, ch Change) (Outcome, error) {
	if p == nil {
		return Refused, errors.New("a policy is nil")
	}
	switch err := p.Admit(c, ch); {
	case err == nil:
		return Allowed, nil
	case errors.Is(err, ErrUnknownFacts):
		return Undecided, err
	default:
		return Refused, err
	}
}
