package render

import (
	"encoding/json"
	"fmt"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/internal/text"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// Status is the result of "raftguard status".
type Status struct {
	Cluster  membership.Cluster
	Versions map[membership.ID]string
	Report   diagnose.Report
}

// Print writes the quorum, the members, the findings and the way back.
func (s Status) Print(t Text) {
	s.printQuorum(t)
	t.line(plain, "")
	s.printMembers(t)
	if len(s.Report.Findings) > 0 {
		t.line(plain, "")
	}
	for _, f := range s.Report.Findings {
		in := unsure
		if f.Code == diagnose.QuorumLost || f.Code == diagnose.NoLeader || f.Code == diagnose.Alarm {
			in = bad
		}
		t.line(in, "%s: %s", f.Code, f.Message)
		t.line(plain, "  next: %s", f.Remedy)
	}
	printRecovery(t, s.Report.Recovery)
}

func (s Status) printQuorum(t Text) {
	config := s.Cluster.Quorum()
	n := s.Cluster.Counts()
	state := s.Cluster.State()
	numbers := func(h quorum.Tally) string {
		if state.Incomplete { // how many are needed is then not known
			return fmt.Sprintf("%d of %s up", h.Up, text.Plural(h.Voters(), "known voter"))
		}
		counts := fmt.Sprintf("%d of %s up", h.Up, text.Plural(h.Voters(), "voter"))
		if h.Unknown > 0 {
			counts += fmt.Sprintf(", %d unknown", h.Unknown)
		}
		return fmt.Sprintf("%s, %d needed", counts, h.Quorum())
	}
	in := [...]tone{quorum.Lost: alert, quorum.Uncertain: unsure, quorum.Held: good}[config.Status()]
	tail := ""
	if config.Status() == quorum.Held {
		tail = fmt.Sprintf(", tolerance %d", config.Tolerance())
	}
	if state.Incomplete {
		tail += "; the member list may be incomplete"
	}
	if state.NoLeader {
		in = alert
		tail += "; no leader"
	}
	t.line(in, "quorum %v: %s%s", config.Status(), numbers(config.Weakest()), tail)
	if config.Joint() {
		t.line(plain, "joint: the old half has %s; the new half has %s", numbers(config.Outgoing), numbers(config.Incoming))
	}
	t.line(plain, "%s (%d started), %s (%d started)", text.Plural(n.Voters, "voter"), n.StartedVoters, text.Plural(n.Learners, "learner"), n.StartedLearners)
	if state.ChangePending {
		t.line(unsure, "a change is pending")
	}
}

func (s Status) printMembers(t Text) {
	leader, _ := s.Cluster.Leader()
	var rows [][]cell
	for _, m := range s.Cluster.Members() {
		role := cell{text: m.Role.String()}
		if m.ID == leader {
			role.text += ", leader"
		}
		state := cell{m.Presence().String(), [...]tone{membership.LivenessUnknown: unsure, membership.Up: good, membership.Down: bad}[m.Presence()]}
		if m.Unstarted && m.Liveness != membership.Up {
			state.text = "unstarted"
		}
		if m.Unconfirmed && m.Liveness == membership.Up {
			state.text = "up, unconfirmed"
		}
		var sync, index cell
		if m.Sync != membership.SyncUnknown {
			sync.text = m.Sync.String()
		}
		if m.Sync == membership.Lagging {
			sync.tone = unsure
		}
		if _, known := m.Index.Value(); known {
			index.text = m.Index.String()
		}
		rows = append(rows, []cell{{text: m.ID.String()}, {text: m.Name}, role, state, sync, index, {text: s.Versions[m.ID]}, {text: m.Zone}})
	}
	t.table([]string{"ID", "NAME", "ROLE", "STATE", "SYNC", "INDEX", "VERSION", "ZONE"}, rows)
}

// MarshalJSON returns the keys that docs/command.md lists.
func (s Status) MarshalJSON() ([]byte, error) {
	type countsJSON struct {
		Voters          int `json:"voters"`
		Learners        int `json:"learners"`
		StartedVoters   int `json:"startedVoters"`
		StartedLearners int `json:"startedLearners"`
	}
	type findingJSON struct {
		Code    diagnose.Code   `json:"code"`
		Members []membership.ID `json:"members"`
		Message string          `json:"message"`
		Remedy  string          `json:"remedy"`
	}
	out := struct {
		Cluster  membership.Cluster       `json:"cluster"`
		Counts   countsJSON               `json:"counts"`
		Quorum   *tallyJSON               `json:"quorum"`
		Findings []findingJSON            `json:"findings"`
		Recovery *recoveryJSON            `json:"recovery,omitempty"`
		Versions map[membership.ID]string `json:"versions,omitempty"`
	}{s.Cluster, countsJSON(s.Cluster.Counts()), tallyOf(s.Cluster.Quorum()), []findingJSON{}, recoveryOf(s.Report.Recovery), s.Versions}
	for _, f := range s.Report.Findings {
		out.Findings = append(out.Findings, findingJSON{f.Code, listOf(f.Members), f.Message, f.Remedy})
	}
	return json.Marshal(out)
}

// Snapshot is the result of "raftguard snapshot", which is JSON either way.
type Snapshot struct{ membership.Cluster }

// Print writes the snapshot.
func (s Snapshot) Print(t Text) { _ = JSON(t.W, s) }
