package plan

import (
	"errors"
	"slices"

	"github.com/raftguard/raftguard/membership"
)

// A BlockedError says that no safe plan exists, or that it is undecided whether
// one does. It matches its verdict's [membership.Reason]. The zero BlockedError
// holds the zero Verdict.
type BlockedError struct {
	// Verdict is on the step that cannot be taken.
	Verdict membership.Verdict
	// AlsoRemove lists members that are down, and whose removal, added to the
	// goal, would give a plan. It is empty if that would not help.
	AlsoRemove []membership.ID

	undecided membership.Verdict // on a step that unknown facts held up, if any did
	names     string             // of AlsoRemove
}

// Error returns the verdict's headline and explanation.
func (e *BlockedError) Error() string {
	return "no safe plan: " + (&membership.VerdictError{Verdict: e.Verdict}).Error()
}

// Unwrap returns the verdict's error.
func (e *BlockedError) Unwrap() error { return e.Verdict.Err() }

// Remedy returns what would unblock the plan.
func (e *BlockedError) Remedy() string {
	if e.names != "" {
		return "remove " + e.names + " as well, or bring back what is down first"
	}
	return e.Verdict.Remedy()
}

// refine tells undecided from refused, and looks for what would unblock the goal.
func (e *BlockedError) refine(c membership.Cluster, g Goal, o Options) *BlockedError {
	if e.undecided.Outcome() == membership.Undecided {
		var certain *BlockedError
		if _, err := attempt(c.AssumeUp(), g, o); !errors.As(err, &certain) {
			return &BlockedError{Verdict: e.undecided}
		}
		e = certain
	}

	// Removing what the goal wants as a voter would not be reaching the goal.
	var voters, all []membership.ID
	for _, m := range c.Members() {
		wanted := slices.ContainsFunc(g.Add, func(n Newcomer) bool { return n.is(m) })
		if m.Presence() != membership.Down || wanted || slices.Contains(g.Remove, m.ID) || slices.Contains(g.Promote, m.ID) {
			continue
		}
		if all = append(all, m.ID); m.Role.Votes() {
			voters = append(voters, m.ID)
		}
	}
	for _, extra := range [][]membership.ID{voters, all} {
		if len(extra) == 0 {
			continue
		}
		wider := Goal{Add: g.Add, Promote: g.Promote, Remove: slices.Concat(g.Remove, extra)}
		if _, err := attempt(c, wider, o); err == nil {
			e.AlsoRemove, e.names = extra, c.Describe(extra...)
			break
		}
	}
	return e
}
