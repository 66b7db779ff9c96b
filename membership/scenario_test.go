package membership_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/internal/dev/golden"
	. "github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
)

// TestScenarios runs the scripts in testdata/scenarios. A line is a comment or
// a command, and the indented lines under a command are its output:
//
//	cluster SKETCH     start from this cluster: see membershiptest.Sketch
//	limits L V T       set MaxLearners, MinVoters and MinTolerance
//	assume-up          call Cluster.AssumeUp
//	on-append          set State.OnAppend
//	check CHANGE       print the verdict
//	force CHANGE       apply the change, safe or not
func TestScenarios(t *testing.T) {
	paths := gen.Must(filepath.Glob("testdata/scenarios/*.txt"))
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var s scenario
			for _, line := range strings.SplitAfter(string(gen.Must(os.ReadFile(path))), "\n") {
				if !strings.HasPrefix(line, " ") {
					s.out.WriteString(line)
					s.run(strings.Fields(line))
				}
			}
			golden.Equal(t, path, s.out.String())
		})
	}
}

type scenario struct {
	cluster Cluster
	limits  Limits
	out     strings.Builder
}

func (s *scenario) say(format string, args ...any) { fmt.Fprintf(&s.out, "    "+format+"\n", args...) }

func (s *scenario) run(words []string) {
	if len(words) == 0 {
		return
	}
	switch args := words[1:]; words[0] {
	case "#":
	case "cluster":
		s.cluster, s.limits = membershiptest.Sketch(strings.Join(args, " ")), Limits{}
	case "limits":
		n := func(i int) int { return gen.Must(strconv.Atoi(args[i])) }
		s.limits = Limits{MaxLearners: n(0), MinVoters: n(1), MinTolerance: n(2)}
	case "assume-up":
		s.cluster = s.cluster.AssumeUp()
	case "on-append":
		s.cluster = gen.Must(s.cluster.Edit(func(state *State) { state.OnAppend = true }))
	case "force":
		s.cluster = gen.Must(s.cluster.Apply(parseChange(args)))
		s.draw()
	case "check":
		s.report(s.limits.Check(s.cluster, parseChange(args)))
	default:
		panic("unknown command " + words[0])
	}
}

func (s *scenario) draw() {
	state := s.cluster.State()
	for _, m := range state.Members {
		s.say("%-6v %-8v %v", m, m.Role, m.Presence())
	}
	s.say("quorum %v, tolerance %d, leader %v, removed %v", s.cluster.Quorum().Status(), s.cluster.Quorum().Tolerance(), state.Leader, state.Removed)
}

func (s *scenario) report(v Verdict) {
	s.say("%v", v)
	s.say("%s", v.Explanation())
	if !v.Allowed() {
		s.say("%s; next: %s", v.Reason(), v.Remedy())
	}
	for _, w := range v.Warnings() {
		s.say("! %s: %s", w.Code, w.Message)
	}
}

// parseChange reads "[enter] OP ID[,NAME[,N]]...", where N is the member whose
// URL a newcomer takes.
func parseChange(words []string) Change {
	switch words[0] {
	case "leave-joint":
		return LeaveJoint()
	case "enter":
		return EnterJoint(parseChange(words[1:]).Parts()...)
	case "stop":
		var ids []ID
		for _, w := range words[1:] {
			ids = append(ids, gen.Must(ParseID(w)))
		}
		return Stop(ids...)
	}
	var parts []Change
	for ; len(words) > 0; words = words[2:] {
		id, rest, named := strings.Cut(words[1], ",")
		name, url, _ := strings.Cut(rest, ",")
		ch := gen.Request(words[0] + " " + id + " " + url)
		if named && name != "" {
			ch = ch.WithName(name)
		}
		parts = append(parts, ch)
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return Joint(parts...)
}
