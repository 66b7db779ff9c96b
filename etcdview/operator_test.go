package etcdview_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/quorum"
)

// In these tests an operator runs any commands on any hosts, while the cluster
// breaks or mends, and pastes the lot.

func TestMain(m *testing.M) { gen.Main(m, 100, 1000, 10000) }

// A state says which members are unwell. A leads, unless two are dead.
type state struct {
	dead, stuck string
	index       int
}

func (s state) isLost() bool { return len(s.dead) > 1 }

// A session is what the operator has seen so far.
type session struct {
	text, prompt string
	sawTrouble   bool // other than with B, which is the member to stop
	sawQuorum    bool
}

var withoutScheme = strings.NewReplacer("urlA", "192.0.2.1:2379", "urlB", "192.0.2.2:2379", "urlC", "192.0.2.3:2379").Replace

// run adds the output of some commands, and notes only what those show.
func (p *session) run(t *rapid.T, s state, most int) {
	p.sawTrouble = false
	p.sawQuorum = false
	for range rapid.IntRange(0, most).Draw(t, "commands") {
		asked := strings.Split(rapid.SampledFrom([]string{"ABC", "AB", "CA", "BC", "A", "B", "C"}).Draw(t, "asked"), "")
		command := rapid.SampledFrom([]func(state, []string) string{p.status, p.health, p.put}).Draw(t, "command")
		output := command(s, asked)
		switch rapid.IntRange(0, 2).Draw(t, "spelling") {
		case 1:
			output = withoutScheme(output)
		case 2:
			if len(asked) == 1 {
				output = onOwnHost(output)
			}
		}
		p.text += p.prompt + output
	}
}

func (p *session) status(s state, asked []string) (output string) {
	for _, m := range asked {
		switch {
		case strings.Contains(s.dead, m):
			output = fails(m) + output
			p.sawTrouble = p.sawTrouble || m != "B"
		case s.isLost():
			output += leaderless(m, 2, s.index)
			p.sawTrouble = true
		default:
			output += row(m, m == "A", 2, s.index)
			p.sawQuorum = true
		}
	}
	return output
}

func (p *session) health(s state, asked []string) (output string) {
	summary := ""
	for _, m := range asked {
		if s.isLost() || strings.Contains(s.dead+s.stuck, m) {
			output += unhealthy(m, timeout)
			summary = "Error: unhealthy cluster\n"
			p.sawTrouble = p.sawTrouble || m != "B"
			continue
		}
		output += passes(m)
		p.sawQuorum = true
	}
	return output + summary
}

func (p *session) put(s state, asked []string) string {
	if s.isLost() || strings.Contains(s.dead+s.stuck, asked[0]) {
		p.sawTrouble = true
		return "Error: " + timeout + "\n"
	}
	return "OK\n"
}

func newSession(t *rapid.T, text string) *session {
	return &session{text: text, prompt: rapid.SampledFrom([]string{prompt, ""}).Draw(t, "prompt")}
}

func TestOnceTroubleShowsAFatalStopIsNotAllowed(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		p := newSession(r, rapid.SampledFrom([]string{list + allWell + allPass, list}).Draw(r, "start"))
		p.run(r, state{index: 901}, 3)
		p.run(r, rapid.SampledFrom([]state{{dead: "C", index: 902}, {stuck: "C", index: 902}, {dead: "BC", index: 902}}).Draw(r, "fault"), 4)
		require.False(r, p.sawTrouble && stopB(weigh(t, p.text).Cluster).Allowed(), p.text)
	})
}

func TestOnceAQuorumShowsItIsNotCalledLost(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		p := newSession(r, list+fails("B")+fails("C")+leaderless("A", 2, 900))
		p.run(r, state{dead: "BC", index: 900}, 2)
		p.run(r, rapid.SampledFrom([]state{{dead: "C", index: 902}, {index: 902}}).Draw(r, "cure"), 4)
		require.False(r, p.sawQuorum && weigh(t, p.text).Cluster.Quorum().Status() == quorum.Lost, p.text)
	})
}
