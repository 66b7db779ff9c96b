package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/raftguard/raftguard/membershiptest"
)

func TestProseWrapsAndCommandsDoNot(t *testing.T) {
	for sketch, args := range map[string]string{
		"up down down no-leader nospace":  "status",
		"leader unconfirmed unconfirmed":  "check stop c",
		"leader up down":                  "plan --remove c --add d=https://d.example:2380",
		"leader unknown unknown observed": "plan --remove c",
	} {
		stdin := snapshot(membershiptest.Sketch(sketch))
		_, whole, _ := call{stdin: stdin}.run(strings.Fields(args)...)
		_, wrapped, _ := call{stdin: stdin, env: map[string]string{"COLUMNS": "60"}}.run(strings.Fields(args)...)
		assert.NotEqual(t, whole, wrapped)
		assert.Equal(t, strings.Fields(whole), strings.Fields(wrapped), "wrapping changes only the spaces")
		for _, line := range strings.Split(whole, "\n") {
			if strings.HasPrefix(line, "       ") {
				assert.Contains(t, wrapped, line+"\n", "a command stays whole")
			}
		}
		for _, line := range strings.Split(wrapped, "\n") {
			assert.True(t, len(line) <= 60 || strings.HasPrefix(line, "       ") && strings.Contains(whole, line+"\n"), line)
		}
	}
}

func TestTheCommandInAnErrorHasItsOwnLine(t *testing.T) {
	_, _, stderr := call{stdin: "1, started, a, http://a:2380, http://a:2379, maybe\n", env: map[string]string{"COLUMNS": "20"}}.run("status")
	assert.Contains(t, stderr, "\n    etcdctl member list -w table\n")
}

func TestACommandsHelpIsItsOwn(t *testing.T) {
	_, check, _ := call{}.run("check", "--help")
	assert.Contains(t, check, "--wait")
	assert.NotContains(t, check, "--restart")
	_, plan, _ := call{}.run("help", "plan")
	assert.Contains(t, plan, "--restart")
	assert.NotContains(t, plan, "--wait")
}
