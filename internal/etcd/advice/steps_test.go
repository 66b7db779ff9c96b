package advice_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
)

func stepOn(sketch, action string, id membership.ID) advice.Step {
	c := membershiptest.Sketch(sketch)
	m, _ := c.Member(id)
	return advice.Step{Action: action, Before: c, Member: m, Pause: time.Second}
}

var fourAddresses = advice.Addresses{ClientURL: map[membership.ID]string{1: "A", 2: "B", 3: "C", 4: "D"}}

func TestEveryActionIsWordedOnEveryPlatform(t *testing.T) {
	actions := strings.Fields("add-learner start await-catch-up promote transfer-leader remove await-removal stop update restart wait enter-joint leave-joint")
	for _, name := range []advice.Name{"", advice.Etcd, advice.Kubeadm, advice.K3s, advice.RKE2, advice.Talos} {
		for _, action := range actions {
			for id := range membership.ID(5) {
				step := stepOn("leader up down learner:up", action, id)
				step.EmptyData = id == 0
				description, command := advice.Tools{Name: name, Endpoints: []string{"A"}}.Instruct(step, fourAddresses)
				assert.NotEmpty(t, description, "%s on %s", action, name)
				assert.NotRegexp(t, `\{[a-z-]+\}`, description+command, "%s on %s", action, name)
				if name == advice.Talos {
					assert.NotContains(t, description+command, "etcdctl", action)
				}
				// These act on the host of the shell, which may be any member's.
				assert.NotRegexp(t, `^(kubeadm|systemctl) `, command)
			}
		}
	}
}

func TestWhereRequestsGo(t *testing.T) {
	for _, row := range []struct {
		sketch, action string
		member, via    membership.ID
		want           string
	}{
		{"up leader up learner:up", "remove", 1, 0, "etcdctl member remove 1 --endpoints=B"},
		{"up leader up learner:up", "remove", 1, 3, "etcdctl member remove 1 --endpoints=C"},
		{"up leader up learner:up", "promote", 4, 3, "etcdctl member promote 4 --endpoints=B"},
		{"up leader up learner:up", "transfer-leader", 1, 3, "etcdctl move-leader 1 --endpoints=B"},
		{"up learner:up up up", "remove", 1, 0, "etcdctl member remove 1 --endpoints=C"},
		{"leader:down learner:up up up", "remove", 1, 0, "etcdctl member remove 1 --endpoints=C"},
		{"up learner:up down up", "transfer-leader", 1, 0, "etcdctl move-leader 1 --endpoints=D,A"},
		{"leader learner:up down up", "await-removal", 9, 0, "etcdctl endpoint health --endpoints=A,D"},
		{"leader up up up up", "await-removal", 9, 0, "etcdctl endpoint health --cluster --endpoints=A,B,C,D"},
		{"leader up up down up", "await-removal", 9, 0, ""},
		{"leader up learner:up", "await-catch-up", 3, 0, "raftguard check promote 3 --wait=10m --endpoints=A,B,C"},
	} {
		to := fourAddresses
		to.Via = row.via
		_, command := advice.Tools{Endpoints: []string{"given"}}.Instruct(stepOn(row.sketch, row.action, row.member), to)
		assert.Equal(t, row.want, command, row.sketch)
	}

	_, command := advice.Tools{Endpoints: []string{"given"}}.Instruct(stepOn("leader up", "remove", 2), advice.Addresses{})
	assert.Equal(t, "etcdctl member remove 2 --endpoints=given", command)

	// The leader's address is not known, and there is nobody to ask for it.
	description, command := advice.Tools{}.Instruct(stepOn("leader up", "remove", 2), advice.Addresses{ClientURL: map[membership.ID]string{9: "X"}})
	assert.Equal(t, `etcdctl member remove 2 --endpoints="${LEADER_ENDPOINT:?}"`, command)
	assert.Contains(t, description, "LEADER_ENDPOINT is")
}

// runWithMocks runs a command with a mock etcdctl, kubectl and talosctl that print
// their arguments, and whose member list has three members.
func runWithMocks(t *testing.T, command string) string {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("no sh here")
	}
	const mocks = `
etcdctl() {
	if [ "$3" != list ]; then printf '%s|' "$@"; return; fi
	echo 'aa, started, a, https://m1.example:2380, https://m1.example:2379, false'
	echo 'bb, started, b, https://new.example:23801, https://other.example:2379, false'
	echo 'cc, started, c, https://new.example:2380, https://new.example:2379, true'
}
kubectl() { printf '%s|' "$@"; }
talosctl() { printf '%s|' "$@"; }
`
	out, err := exec.Command("sh", "-c", mocks+command).Output()
	require.NoError(t, err, command)
	return string(out)
}

func TestANewcomerIsLookedUpWhenTheCommandRuns(t *testing.T) {
	step := stepOn("leader", "promote", 0)
	step.Member = membership.Member{Name: "c", PeerURLs: []string{"https://new.example:2380"}}
	_, command := advice.Tools{}.Instruct(step, fourAddresses)
	assert.Equal(t, "member|promote|cc|--endpoints=A|", runWithMocks(t, command))

	step = stepOn("up leader", "remove", 1)
	step.Before = gen.Edit(step.Before, func(s *membership.State) { s.Member(2).PeerURLs = []string{"https://new.example:2380"} })
	_, command = advice.Tools{}.Instruct(step, advice.Addresses{ClientURL: map[membership.ID]string{1: "A"}})
	assert.Equal(t, "member|remove|1|--endpoints=https://new.example:2379|", runWithMocks(t, command))
}

func TestUsersTextStaysText(t *testing.T) {
	const name = "it's {id} $(echo x); *"
	const url = "https://[::1]:2380/?a=1&b=$HOME"
	step := stepOn("leader up", "remove", 2)
	step.Member.Name = name
	step.Member.PeerURLs = []string{url}

	_, command := advice.Tools{Name: advice.K3s}.Instruct(step, advice.Addresses{})
	assert.Equal(t, "annotate|node|"+name+"|etcd.k3s.cattle.io/remove=true|--overwrite|", runWithMocks(t, command))
	_, command = advice.Tools{Name: advice.Talos}.Instruct(step, advice.Addresses{})
	assert.Equal(t, "--nodes|::1|etcd|leave|", runWithMocks(t, command))
	step.Action = "update"
	description, command := advice.Tools{}.Instruct(step, advice.Addresses{})
	assert.Equal(t, "member|update|2|--peer-urls="+url+"|", runWithMocks(t, command))
	assert.Contains(t, description, name)

	step.Member.PeerURLs = []string{"\x1b[2J"}
	description, _ = advice.Tools{}.Instruct(step, advice.Addresses{})
	assert.NotContains(t, description, "\x1b")
}
