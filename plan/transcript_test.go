package plan_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/internal/dev/golden"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
	"github.com/raftguard/raftguard/plan"
	"github.com/raftguard/raftguard/promote"
)

// Each case is "SKETCH | GOAL | OPTIONS". See goalOf and optionsOf.
func TestTranscripts(t *testing.T) {
	for _, file := range []string{"steps.txt", "choices.txt", "blocked.txt"} {
		assert.Positive(t, golden.Transcript(t, "testdata/"+file, func(command string) string {
			parts := strings.Split(command+"|", "|")
			p, err := plan.Make(membershiptest.Sketch(parts[0]), goalOf(parts[1]), optionsOf(parts[2]))
			switch {
			case err != nil:
				return showError(err) + "\n"
			case file == "steps.txt":
				return showSteps(p) + "\n"
			}
			return fmt.Sprintf("tolerance %d: %s\n\n", p.MinTolerance, outline(p))
		}))
	}
}

// optionsOf reads "joint tracker etcd=VERSION running=ID restarted=ID min-voters=N min-tolerance=N".
func optionsOf(text string) (o plan.Options) {
	for _, word := range strings.Fields(text) {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "joint":
			o.Joint = true
		case "tracker":
			o.Policies = append(o.Policies, &promote.Tracker{})
		case "etcd":
			o.Policies = append(o.Policies, under(value).Policies...)
		case "running":
			o.Running = append(o.Running, gen.Must(membership.ParseID(value)))
		case "restarted":
			o.Restarted = append(o.Restarted, gen.Must(membership.ParseID(value)))
		case "min-voters":
			o.Limits.MinVoters = gen.Must(strconv.Atoi(value))
		case "min-tolerance":
			o.Limits.MinTolerance = gen.Must(strconv.Atoi(value))
		default:
			panic("unknown option " + word)
		}
	}
	return o
}

func showSteps(p plan.Plan) string {
	var b strings.Builder
	for _, s := range p.Steps {
		fmt.Fprintf(&b, "%2d  %s\n", s.Tolerance, s.Description)
		if s.Caution != "" {
			fmt.Fprintf(&b, "      caution: %s\n", s.Caution)
		}
		if s.Until.Kind() != 0 {
			fmt.Fprintf(&b, "      until: %v\n", s.Until)
		}
	}
	return b.String()
}

func showError(err error) string {
	var blocked *plan.BlockedError
	if !errors.As(err, &blocked) {
		return err.Error() + "\n"
	}
	text := fmt.Sprintf("%s [%s]\n", blocked.Summary(), blocked.Verdict.Reason())
	if example := blocked.Verdict.String(); example != blocked.Summary() {
		text += "  for example, " + example + "\n"
	}
	return text + "  next: " + blocked.Remedy() + "\n"
}
