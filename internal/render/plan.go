package render

import (
	"cmp"
	"encoding/json"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

// Plan is the result of "raftguard plan", when there is one.
type Plan struct{ plan.Plan }

// Print writes the steps, each with its command.
func (p Plan) Print(t Text) {
	if len(p.Steps) == 0 {
		t.line(good, "plan: nothing is left to do")
		return
	}
	t.line(good, "plan: %s, lowest tolerance %d", plural(len(p.Steps), "step"), p.MinTolerance)
	for i, s := range p.Steps {
		t.line(plain, "%3d. [tolerance %d] %s", i+1, s.Tolerance, s.Description)
		if s.Command != "" {
			t.line(heading, "       %s", s.Command)
		}
	}
}

// MarshalJSON returns the keys that docs/command.md lists.
func (p Plan) MarshalJSON() ([]byte, error) {
	type stepJSON struct {
		Action      plan.Action `json:"action"`
		Member      string      `json:"member"`
		Tolerance   int         `json:"tolerance"`
		Command     string      `json:"command"`
		Description string      `json:"description"`
	}
	steps := []stepJSON{}
	for _, s := range p.Steps {
		member := s.Name
		if s.Member != 0 {
			member = s.Member.String()
		}
		steps = append(steps, stepJSON{s.Action, member, s.Tolerance, cmp.Or(s.Command, "# "+s.Description), s.Description})
	}
	return json.Marshal(struct {
		MinTolerance int        `json:"minTolerance"`
		Steps        []stepJSON `json:"steps"`
	}{p.MinTolerance, steps})
}

// NoPlan is the result of "raftguard plan", when there is none.
type NoPlan struct{ *plan.BlockedError }

// Print writes the step that cannot be taken, and what would unblock it.
func (p NoPlan) Print(t Text) {
	if p.Verdict.Outcome() == membership.Undecided {
		t.line(unsure, "no plan yet")
	} else {
		t.line(alert, "no safe plan")
	}
	t.line(plain, "  %v", p.Verdict)
	t.line(plain, "  %s", p.Verdict.Explanation())
	t.line(plain, "next: %s", p.Remedy())
}

// MarshalJSON returns the keys that docs/command.md lists.
func (p NoPlan) MarshalJSON() ([]byte, error) {
	v := p.Verdict
	return json.Marshal(struct {
		Reason      membership.Reason `json:"reason"`
		Summary     string            `json:"summary"`
		Explanation string            `json:"explanation"`
		Remedy      string            `json:"remedy"`
		Probe       []membership.ID   `json:"probe"`
		AlsoRemove  []membership.ID   `json:"alsoRemove"`
	}{v.Reason(), v.String(), v.Explanation(), p.Remedy(), listOf(v.Probe()), listOf(p.AlsoRemove)})
}
