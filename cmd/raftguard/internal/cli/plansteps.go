package cli

import (
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

// planNotes returns what the user should know before following the plan.
func planNotes(p plan.Plan) []string {
	var notes []string
	if warning, found := firstUnconfirmed(p); found {
		notes = append(notes, warning.Message)
	}

	// The command cannot tell a member that has just been restarted from one that
	// has been down for a week.
	for _, s := range p.Steps {
		if s.Action != plan.Restart || s.Before.Counts().Voters == 1 {
			continue
		}
		var absent []membership.ID
		for _, m := range s.Before.Members() {
			if m.Role.Votes() && m.Presence() != membership.Up && m.ID != s.Member {
				absent = append(absent, m.ID)
			}
		}
		if m, _ := s.Before.Member(s.Member); len(absent) > 0 && m.Presence() == membership.Up {
			return append(notes, "the plan restarts a member while "+s.Before.Describe(absent...)+
				" is not up; if you have just restarted that one, wait until it is back")
		}
	}
	return notes
}

// firstUnconfirmed returns the warning of the first step that needs a member
// which is up on its own word.
func firstUnconfirmed(p plan.Plan) (membership.Warning, bool) {
	for _, s := range p.Steps {
		ch := s.Change
		if s.Action == plan.Restart {
			ch = membership.Stop(s.Member)
		}
		for _, w := range membership.Check(s.Before, ch).Warnings() {
			if w.Code == membership.WarnUnconfirmed {
				return w, true
			}
		}
	}
	return membership.Warning{}, false
}
