package render

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/membership"
)

// A Result is what a command found. It also marshals to the command's JSON.
type Result interface {
	json.Marshaler
	Print(Text)
}

// Check is the result of "raftguard check".
type Check struct {
	Change  membership.Change
	Verdict membership.Verdict
	Etcd    *Etcd // nil without a version
	Tools   advice.Tools
}

// Etcd is the prediction beside a verdict.
type Etcd struct {
	Version    string
	Prediction etcdrules.Prediction
	Meaning    etcdrules.Meaning
	// AcceptsIfInSync says that all that is unknown is how far a learner had come.
	AcceptsIfInSync bool
	// Missing says why there is no prediction, if there is none.
	Missing string
}

// Print writes the answer, the numbers, etcd's answer and the next step.
func (c Check) Print(t Text) {
	v := c.Verdict
	t.line([...]tone{membership.Refused: alert, membership.Undecided: unsure, membership.Allowed: good}[v.Outcome()], "%v", v)
	t.line(plain, "  %s", v.Explanation())
	if v.Outcome() != membership.Refused {
		for _, w := range v.Warnings() {
			t.line(unsure, "  warning: %s", w.Message)
		}
	}
	if c.Etcd != nil {
		c.printEtcd(t)
	}
	if !v.Allowed() {
		t.line(plain, "next: %s", c.Tools.Word(c.Tools.Remedy(v)).Line())
	}
}

// danger returns a sentence if etcd would carry out a change that is refused.
func (c Check) danger() string {
	e := c.Etcd
	switch {
	case e.Prediction.Danger != "":
		return "do not send this request: " + e.Prediction.Danger + "."
	case c.Verdict.Outcome() != membership.Refused, c.Change.Kind() == membership.KindStop:
		return ""
	case e.Prediction.Answer == etcdrules.Accepts:
		return fmt.Sprintf("etcd %s would accept this request. Nothing else will stop you.", e.Version)
	case e.Prediction.Answer == etcdrules.Unknown && e.AcceptsIfInSync:
		return fmt.Sprintf("etcd %s would accept this request, unless the learner is over 10%% behind.", e.Version)
	}
	return ""
}

func (c Check) printEtcd(t Text) {
	e := c.Etcd
	answer := e.Prediction.Answer
	outcome := c.Verdict.Outcome()
	switch {
	case c.Change.Kind() == membership.KindStop: // no request to etcd
	case e.Missing != "":
		t.line(plain, "  There is no prediction of etcd's answer: %s.", e.Missing)
	case c.danger() != "":
		t.line(alert, "  DANGER: %s", c.danger())
	case answer == etcdrules.Accepts && outcome == membership.Undecided:
		t.line(unsure, "  CAUTION: etcd %s would accept this request, safe or not.", e.Version)
	case answer == etcdrules.Accepts:
		t.line(plain, "  etcd %s would accept this request.", e.Version)
	case answer == etcdrules.Hangs:
		t.line(plain, "  etcd %s would not answer this request, which may still commit later.", e.Version)
	case answer == etcdrules.Unknown:
		t.line(plain, "  What etcd %s would answer depends on facts that are not known.", e.Version)
	case e.Prediction.Message == "":
		t.line(unsure, "  etcd %s cannot do this: it has no demotion and no joint change.", e.Version)
	case outcome == membership.Allowed:
		t.line(unsure, "  etcd %s would refuse it all the same: %q.", e.Version, e.Prediction.Message)
		t.line(plain, "  That means: %s.", e.Meaning.Explanation)
		t.line(plain, "next: %s", c.Tools.Word(e.Meaning.Next).Line())
	default:
		t.line(plain, "  etcd %s would refuse this request: %q.", e.Version, e.Prediction.Message)
	}
}

// MarshalJSON returns the keys that docs/command.md lists.
func (c Check) MarshalJSON() ([]byte, error) {
	type etcdJSON struct {
		Version string            `json:"version"`
		Answer  string            `json:"answer"`
		Error   etcdrules.Message `json:"error"`
		Note    string            `json:"note,omitempty"`
		Danger  bool              `json:"danger"`
	}
	v := c.Verdict
	out := struct {
		Outcome     string                   `json:"outcome"`
		Reason      membership.Reason        `json:"reason,omitempty"`
		Summary     string                   `json:"summary"`
		Explanation string                   `json:"explanation"`
		Remedy      string                   `json:"remedy"`
		Before      *tallyJSON               `json:"before"`
		After       *tallyJSON               `json:"after"`
		Probe       []membership.ID          `json:"probe"`
		Warnings    []membership.WarningCode `json:"warnings"`
		Etcd        *etcdJSON                `json:"etcd,omitempty"`
	}{
		Outcome: v.Outcome().String(), Reason: v.Reason(), Summary: v.String(), Explanation: v.Explanation(), Remedy: c.Tools.Word(c.Tools.Remedy(v)).Line(),
		Before: tallyOf(v.Before()), After: tallyOf(v.After()), Probe: listOf(v.Probe()), Warnings: []membership.WarningCode{},
	}
	for _, w := range v.Warnings() {
		out.Warnings = append(out.Warnings, w.Code)
	}
	if e := c.Etcd; e != nil {
		out.Etcd = &etcdJSON{
			Version: e.Version, Answer: e.Prediction.Answer.String(), Error: e.Prediction.Message,
			Note: cmp.Or(c.danger(), e.Missing, e.Meaning.Explanation), Danger: c.danger() != "",
		}
	}
	return json.Marshal(out)
}
