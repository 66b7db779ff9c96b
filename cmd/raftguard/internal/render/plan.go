package render

import (
	"cmp"
	"encoding/json"

	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/internal/text"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

// Plan is the result of "raftguard plan", when there is one.
type Plan struct{ plan.Plan }

const approximateCaveat = "the search stopped early: every step is safe, but this may not be the best order"

// Print writes the steps, each with its command.
func (p Plan) Print(t Text) {
	if len(p.Steps) == 0 {
		t.line(good, "plan: nothing is left to do")
		return
	}
	t.line(good, "plan: %s, lowest tolerance %d", text.Plural(len(p.Steps), "step"), p.MinTolerance)
	if p.Approximate {
		t.line(unsure, "  %s", approximateCaveat)
	}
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
		// These are for a start only.
		EmptyData      *bool  `json:"emptyData,omitempty"`
		InitialCluster string `json:"initialCluster,omitempty"`
	}
	steps := []stepJSON{}
	for _, s := range p.Steps {
		member := s.Name
		if s.Member != 0 {
			member = s.Member.String()
		}
		step := stepJSON{
			Action:         s.Action,
			Member:         member,
			Tolerance:      s.Tolerance,
			Command:        cmp.Or(s.Command, "# "+s.Description),
			Description:    s.Description,
			InitialCluster: s.InitialCluster,
		}
		if s.Action == plan.Start {
			step.EmptyData = &s.EmptyData
		}
		steps = append(steps, step)
	}
	return json.Marshal(struct {
		MinTolerance int        `json:"minTolerance"`
		Approximate  bool       `json:"approximate"`
		Steps        []stepJSON `json:"steps"`
	}{p.MinTolerance, p.Approximate, steps})
}

// NoPlan is the result of "raftguard plan", when there is none.
type NoPlan struct {
	*plan.BlockedError
	Tools advice.Tools
}

// remedy returns what would unblock the plan. Where that is the verdict's own
// remedy, it comes with its command.
func (p NoPlan) remedy() string {
	if p.Remedy() == p.Verdict.Remedy() {
		return p.Tools.Remedy(p.Verdict)
	}
	return p.Remedy()
}

// Print writes the step that cannot be taken, and what would unblock it.
func (p NoPlan) Print(t Text) {
	if p.Verdict.Outcome() == membership.Undecided {
		t.line(unsure, "no plan yet")
	} else {
		t.line(alert, "no safe plan")
	}
	t.line(plain, "  %s", p.Summary())
	t.line(plain, "  %s", p.Verdict.Explanation())
	t.line(plain, "next: %s", p.remedy())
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
	}{v.Reason(), p.Summary(), v.Explanation(), p.remedy(), listOf(v.Probe()), listOf(p.AlsoRemove)})
}
