package render

import (
	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/membership"
)

// printRecovery writes the way back, if there is a need for one.
func printRecovery(t Text, r *diagnose.Recovery) {
	if r == nil {
		return
	}
	t.line(plain, "")
	t.line(heading, "the way back:")
	for i, step := range r.Steps {
		t.line(plain, "  %d. %s", i+1, step)
	}
}

type recoveryJSON struct {
	Revive     int             `json:"revive"`
	Candidates []membership.ID `json:"candidates"`
	ForceFrom  membership.ID   `json:"forceFrom,omitempty"`
	Steps      []string        `json:"steps"`
}

func recoveryOf(r *diagnose.Recovery) *recoveryJSON {
	if r == nil {
		return nil
	}
	return &recoveryJSON{Revive: r.Revive, Candidates: r.Candidates, ForceFrom: r.ForceFrom, Steps: r.Steps}
}
