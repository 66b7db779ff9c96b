package render

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/internal/text"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

// Plan is the result of "raftguard plan", when there is one.
type Plan struct {
	plan.Plan
	Worded []advice.Text // one for each step
}

// Print writes the steps, each with its command.
func (p Plan) Print(t Text) {
	if len(p.Steps) == 0 {
		t.line(good, "plan: ", "nothing is left to do")
		return
	}
	t.line(good, "plan: ", fmt.Sprintf("%s, lowest tolerance %d", text.Plural(len(p.Steps), "step"), p.MinTolerance))
	if p.Approximate {
		t.line(unsure, "  ", "the search stopped early: every step is safe, but this may not be the best order")
	}
	for i, s := range p.Steps {
		worded := slices.Clone(p.Worded[i])
		worded[0].Say = fmt.Sprintf("[tolerance %d] %s", s.Tolerance, worded[0].Say)
		t.advice(fmt.Sprintf("%3d. ", i+1), worded)
	}
}

// MarshalJSON returns the keys that docs/command.md lists.
func (p Plan) MarshalJSON() ([]byte, error) {
	type stepJSON struct {
		Action      plan.Action `json:"action"`
		Member      string      `json:"member"`
		Tolerance   int         `json:"tolerance"`
		Command     string      `json:"command"`
		HostCommand string      `json:"hostCommand,omitempty"`
		Description string      `json:"description"`
		// These are for a start only.
		EmptyData      *bool  `json:"emptyData,omitempty"`
		InitialCluster string `json:"initialCluster,omitempty"`
	}
	steps := []stepJSON{}
	for i, s := range p.Steps {
		member := s.Name
		if s.Member != 0 {
			member = s.Member.String()
		}
		step := stepJSON{
			Action:         s.Action,
			Member:         member,
			Tolerance:      s.Tolerance,
			InitialCluster: s.InitialCluster,
		}
		// A script runs "command" wherever it is. What acts on the host of the shell
		// stays out of that, or the script would reset its own machine.
		var prose, anywhere, onHost advice.Text
		for _, in := range p.Worded[i] {
			if in.OnHost {
				onHost = append(onHost, in)
			} else {
				anywhere = append(anywhere, in)
				in.Commands = nil
			}
			prose = append(prose, in)
		}
		step.Description = prose.Line()
		step.Command = anywhere.Command()
		step.HostCommand = onHost.Command()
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
func (p NoPlan) remedy() advice.Text {
	if p.Remedy() == p.Verdict.Remedy() {
		return p.Tools.Word(p.Tools.Remedy(p.Verdict))
	}
	return p.Tools.Word(advice.Say(p.Remedy()))
}

// Print writes the step that cannot be taken, and what would unblock it.
func (p NoPlan) Print(t Text) {
	if p.Verdict.Outcome() == membership.Undecided {
		t.line(unsure, "", "no plan yet")
	} else {
		t.line(alert, "", "no safe plan")
	}
	t.line(plain, "  ", p.Summary())
	t.line(plain, "  ", p.Verdict.Explanation())
	t.advice("next: ", p.remedy())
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
	}{v.Reason(), p.Summary(), v.Explanation(), p.remedy().Line(), listOf(v.Probe()), listOf(p.AlsoRemove)})
}
