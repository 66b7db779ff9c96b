package evidence

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/internal/etcd/known"
	"github.com/raftguard/raftguard/membership"
)

// A SeenError is a known error, and the last place where it was seen.
type SeenError struct {
	Error *known.Error
	At    Place
	// MayBeOver is set if it was in a log, or is one member's answer among several.
	MayBeOver bool
	Time      time.Time // zero unless the line has one

	order int
}

// AddError adds a known error.
func (s *Set) AddError(seen SeenError) {
	seen.order = s.added
	s.AddPlatform(seen.Error.Platform)
	i := slices.IndexFunc(s.errors, func(other SeenError) bool { return other.Error == seen.Error })
	switch {
	case i < 0:
		s.errors = append(s.errors, seen)
	case !seen.MayBeOver || s.errors[i].MayBeOver && !seen.Time.Before(s.errors[i].Time):
		s.errors[i] = seen
	}
}

// errorLifetime is how long before the end of a log an error still matters.
const errorLifetime = 10 * time.Minute

// currentErrors leaves out what a log shows to be over.
func (w *weighing) currentErrors() []SeenError {
	var current []SeenError
	for _, seen := range w.facts.errors {
		switch {
		case !seen.Time.IsZero() && w.log.end.Sub(seen.Time) > errorLifetime:
			w.note("%v: the error %q is from long before the end of the log, and is set aside", seen.At, seen.Error.Title)
		case seen.MayBeOver && w.log.startedAfreshSince(seen):
			w.note("%v: the error %q is from before a member started with a new data directory, and is set aside", seen.At, seen.Error.Title)
		case seen.Error.Code == known.OtherCluster && seen.MayBeOver && len(w.log.views) > 0:
			// The logs' own rule tells whether that still holds, and who it is.
		case seen.MayBeOver && seen.Error.EndsWithElection && w.state.Leader != 0:
		default:
			current = append(current, seen)
		}
	}
	return current
}

// startedAfreshSince reports whether the error's source goes on to show a member
// that starts with no data. That is how a join that failed, or a removal, ends.
func (l *logSummary) startedAfreshSince(seen SeenError) bool {
	return slices.ContainsFunc(l.views, func(v *logView) bool {
		return v.source == seen.At.Source && v.bornAt.order > 0 && v.bornAt.after(moment{time: seen.Time, order: seen.order})
	})
}

// explainErrors makes a finding of each known error.
func (w *weighing) explainErrors() {
	for _, seen := range w.currentErrors() {
		message := seen.describe()
		var members []membership.ID
		if here := w.meaningHere(seen.Error); len(here.Members) > 0 {
			members = here.Members
			message += "; here, " + here.Explanation
			if here.Retry { // the general meaning has said as much
				message = seen.describe() + "; here, that is " + w.result.Cluster.Describe(members...)
			}
		}
		if seen.Error.Code == known.Removed && len(w.log.removedWriters) > 0 {
			members = w.log.removedWriters
			message += "; here, that is " + w.result.Cluster.Describe(members...)
		}
		w.result.Findings = append(w.result.Findings, diagnose.Finding{
			Code: diagnose.KnownError, Members: members, Message: message, Remedy: w.tools.Word(seen.Error.Next).Line(), Next: seen.Error.Next,
		})
	}
}

func (seen SeenError) describe() string {
	return fmt.Sprintf("%q (%v) means that %s", seen.Error.Title, seen.At, seen.Error.Meaning)
}

// meaningHere returns the members of this cluster that an error is about.
func (w *weighing) meaningHere(e *known.Error) etcdrules.Meaning {
	// Which members are meant does not depend on the release.
	policy, _ := etcdrules.New("3.4.0")
	meaning, _ := policy.Explain(w.result.Cluster, e.Title)
	return meaning
}

// nothingToCount is the error for input that shows no voter. It says what the
// input does show, and what to collect.
func (w *weighing) nothingToCount() error {
	lines := []string{"there is no member list in the input, and nothing else in it shows a voter"}
	passed, tried := 0, 0
	for _, r := range w.facts.proofs.latest {
		tried++
		if r.outcome == Passed {
			passed++
		}
	}
	switch {
	case passed > 0:
		lines = append(lines, fmt.Sprintf("quorum held: %d of %d endpoints passed a health check, which needs one; that does not show how many more may fail", passed, tried))
	case tried > 0:
		lines = append(lines, "no health check passed; without quorum that is so for the living and the dead alike")
	}
	for _, finding := range w.result.Findings {
		lines = append(lines, finding.Message, "  next: "+finding.Remedy)
	}
	for _, seen := range w.currentErrors() {
		lines = append(lines, seen.describe(), "  next: "+w.tools.Word(seen.Error.Next).Line())
	}
	lines = append(lines, w.result.Notes...)
	lines = append(lines, "to see the cluster, "+w.whatToCollect())
	return errorAt(Place{}, "%s", strings.Join(lines, "\n"))
}
