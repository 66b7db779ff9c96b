package advice

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/raftguard/raftguard/internal/text"
	"github.com/raftguard/raftguard/membership"
)

// A Step is one step of a plan. It repeats the fields of plan.Step, because
// package plan imports this one.
type Step struct {
	Action string
	// Before is the cluster when the step is taken.
	Before membership.Cluster
	// Member has only an ID, a name and peer URLs. The ID is zero for a newcomer
	// whose ID etcd has yet to pick.
	Member         membership.Member
	Change         membership.Change
	Pause          time.Duration
	EmptyData      bool
	InitialCluster string
}

// A wording is how one platform takes one kind of step. A word in braces is
// filled in: see [Step.words] and [Tools.commandWord].
//
// A command can be run on any machine that reaches the cluster. One that must be
// run on a member's own host is only named in the text. If it were a command, a
// plan that is pasted into a shell would reset the host of that shell.
type wording struct {
	text    string
	command string
}

// A situation is a kind of step, told apart as finely as some platform needs.
type situation string

const (
	addLearner      situation = "add a learner"
	startEmpty      situation = "start a member for the first time"
	startAgain      situation = "start a member that has data"
	awaitLearner    situation = "wait for a learner"
	awaitVoter      situation = "wait for a voter"
	promoteNewcomer situation = "promote a learner that the plan added"
	promoteListed   situation = "promote a learner that was there before"
	transferLeader  situation = "move leadership"
	removeRunning   situation = "remove a member that is up"
	removeDead      situation = "remove a member that is not up"
	awaitRemoval    situation = "wait until a removal is applied"
	stopForGood     situation = "stop a removed member"
	updateURLs      situation = "change peer URLs"
	restart         situation = "restart a member"
	waitForLinks    situation = "wait for etcd's links"
	waitToSettle    situation = "wait for a learner to settle"
	enterJoint      situation = "enter a joint configuration"
	leaveJoint      situation = "leave a joint configuration"
)

// etcdWordings has every situation. A distribution has only those that it does
// in its own way. Only etcd's were run; the others follow their makers'
// documentation and source.
var etcdWordings = map[situation]wording{
	addLearner: {"add {member} as a learner", "{etcdctl} member add {add-arguments}"},
	startEmpty: {"start {member} with an empty data directory and {start-flags}", ""},
	startAgain: {"start {member} again, with the data that it has", ""},
	awaitLearner: {
		"wait until {member} is up and has caught up with the leader",
		"{raftguard} check promote {name-or-id} --wait=10m{to-all-members}",
	},
	awaitVoter: {
		"wait until {member} is up, is proved to take part in raft, and has caught up with the leader",
		"{raftguard} check transfer-leader {id} --refuse-warnings=unconfirmed --wait=10m{to-all-members}",
	},
	promoteNewcomer: {"promote {member}; send this to the leader", "{etcdctl} member promote {id}{to-leader}"},
	promoteListed:   {"promote {member}; send this to the leader", "{etcdctl} member promote {id}{to-leader}"},
	transferLeader:  {"move leadership to {member}; send this to the leader", "{etcdctl} move-leader {id}{to-leader}"},
	removeRunning:   {"remove {member}", "{etcdctl} member remove {id}{to-voter}"},
	removeDead:      {"remove {member}", "{etcdctl} member remove {id}{to-voter}"},
	// A member answers a health check only once it has applied all that is committed.
	awaitRemoval: {"wait until no surviving voter lists {member}", "{etcdctl} endpoint health{to-all-voters}"},
	stopForGood:  {"stop {member} for good; wipe its data directory before the host joins again", ""},
	updateURLs:   {"give {member} the peer URLs {peer-urls}", "{etcdctl} member update {id} --peer-urls={peer-urls}{to-voter}"},
	restart:      {"restart {member}, and keep its data directory", ""},
	waitForLinks: {"wait {pause}, until the links to new members count", "sleep {seconds}"},
	waitToSettle: {"wait {pause}, while {member} stays up and caught up", "sleep {seconds}"},
	enterJoint:   {"enter a joint configuration: {parts}", ""},
	leaveJoint:   {"leave the joint configuration", ""},
}

var kubeadmWordings = map[situation]wording{
	addLearner: {
		text: "on the host of {member}, run the kubeadm join command with --control-plane, which adds it as a learner " +
			"(kubeadm token create --print-join-command, on a control plane node, prints the rest of it; the host also needs the certificates)",
	},
	startEmpty:      {text: "let kubeadm join start etcd on {member}, whose /var/lib/etcd must be empty"},
	startAgain:      {text: "start {member} again, with the data that it has: on its host, see that the kubelet runs and etcd.yaml is in /etc/kubernetes/manifests"},
	awaitLearner:    {text: "wait until {member} is up and has caught up with the leader"},
	promoteNewcomer: {text: "wait until kubeadm join has promoted {member}"},
	removeRunning:   {text: "remove {member}: on its own host, run kubeadm reset phase remove-etcd-member"},
	stopForGood:     {text: "stop {member} for good: on its own host, run kubeadm reset; then delete its Node object"},
	restart: {
		text: "restart {member}, and keep its data: on its host, edit /etc/kubernetes/manifests/etcd.yaml, " +
			"or move that file away until the pod has stopped and then back",
	},
}

// rancherWordings are those of k3s and RKE2, which differ only in their names.
func rancherWordings(program, service string) map[situation]wording {
	remove := wording{
		text:    "remove {member}, by asking " + program + " to take its node out of etcd",
		command: "kubectl annotate node {node} etcd." + program + ".cattle.io/remove=true --overwrite",
	}
	promote := wording{text: "wait until " + program + " has promoted {member}; it evicts a learner that stalls for five minutes"}
	return map[situation]wording{
		addLearner: {
			text: "on the host of {member}, set server: and token: in /etc/rancher/" + program + "/config.yaml; " +
				program + " adds it as a learner when it starts",
		},
		startEmpty:      {text: "start {member} with no /var/lib/rancher/" + program + "/server/db: on its host, run systemctl start " + service},
		startAgain:      {text: "start {member} again, with the data that it has: on its host, run systemctl start " + service},
		awaitLearner:    {text: "wait until {member} is up and has caught up with the leader"},
		promoteNewcomer: promote,
		promoteListed:   promote,
		removeRunning:   remove,
		removeDead:      remove,
		// The annotation only asks for the removal, so a health check would pass too early.
		awaitRemoval: {text: "wait until no surviving voter lists {member}; keep its machine running until then"},
		stopForGood:  {text: "stop {member} for good: on its own host, run systemctl disable --now " + service + "; then delete its Node object"},
		restart:      {text: "restart {member}, and keep its data: on its host, run systemctl restart " + service},
	}
}

var talosWordings = map[situation]wording{
	addLearner: {
		text:    "apply a control plane configuration to {member}; Talos adds it as a learner by itself",
		command: "talosctl --nodes {host} apply-config --insecure --file controlplane.yaml",
	},
	startEmpty:      {text: "let Talos start etcd on {member}, whose EPHEMERAL partition must hold no etcd data"},
	startAgain:      {text: "start the machine of {member} again, with the data that it has"},
	awaitLearner:    {text: "wait until talosctl etcd status shows that {member} has caught up with the leader"},
	awaitVoter:      {text: "wait until talosctl etcd status shows that {member} has caught up with the leader, and talosctl service etcd that it is healthy"},
	promoteNewcomer: {text: "wait until Talos has promoted {member}"},
	promoteListed:   {text: "wait until Talos has promoted {member}"},
	transferLeader: {
		text: "move leadership away; Talos picks the next leader, so first remove any voter that is corrupt, " +
			"and if the leader is then not {member}, make the plan again",
		command: "talosctl --nodes {leader-host} etcd forfeit-leadership",
	},
	removeRunning: {"remove {member}", "talosctl --nodes {host} etcd leave"},
	removeDead:    {"remove {member}", "talosctl --nodes {leader-host} etcd remove-member {id}"},
	awaitRemoval:  {text: "wait until talosctl etcd members no longer lists {member} on any surviving voter"},
	stopForGood:   {text: "stop {member} for good: erase its machine with talosctl reset; then delete its Node object"},
	updateURLs: {
		text: "give {member} the peer URLs {peer-urls}, through its addresses or cluster.etcd.advertisedSubnets in its " +
			"machine configuration; Talos updates the member itself",
	},
	restart: {"restart {member}, and keep its data; to upgrade it, use talosctl upgrade instead", "talosctl --nodes {host} reboot"},
}

var distributionWordings = map[Name]map[situation]wording{
	Kubeadm: kubeadmWordings,
	K3s:     rancherWordings("k3s", "k3s"),
	RKE2:    rancherWordings("rke2", "rke2-server"),
	Talos:   talosWordings,
}

// Instruct returns what to do for a step, in words that are safe to print, and
// the command for it if there is one.
func (t Tools) Instruct(s Step, to Addresses) (description, command string) {
	w := t.wordingOf(s)
	command = t.fillCommand(w.command, s, to)
	description = strings.NewReplacer(s.words()...).Replace(w.text) + s.cautions()
	if strings.Contains(command, newIDVariable) {
		description += "; NEW_ID is the ID that etcd gave it"
	}
	if strings.Contains(command, nodeVariable) {
		description += "; NODE is the address of the node"
	}
	if strings.Contains(command, leaderVariable) {
		description += "; LEADER_ENDPOINT is the leader's client URL"
	}
	return text.Printable(description), command
}

func (t Tools) wordingOf(s Step) wording {
	situation := s.situation()
	own, found := distributionWordings[t.Name][situation]
	// To annotate the wrong node would remove the wrong member. The ID is always right.
	nodeUnknown := strings.Contains(own.command, "{node}") && s.nodeName() == ""
	if found && !nodeUnknown {
		return own
	}
	return etcdWordings[situation]
}

// situation returns "" for an action that is not known, which has no wording.
func (s Step) situation() situation {
	m := s.listed()
	switch s.Action {
	case "add-learner":
		return addLearner
	case "start":
		return choose(s.EmptyData, startEmpty, startAgain)
	case "await-catch-up":
		return choose(m.Role.Votes(), awaitVoter, awaitLearner)
	case "promote":
		return choose(s.Member.ID == 0, promoteNewcomer, promoteListed)
	case "transfer-leader":
		return transferLeader
	case "remove":
		return choose(m.Presence() == membership.Up, removeRunning, removeDead)
	case "await-removal":
		return awaitRemoval
	case "stop":
		return stopForGood
	case "update":
		return updateURLs
	case "restart":
		return restart
	case "wait":
		return choose(s.name() == "", waitForLinks, waitToSettle)
	case "enter-joint":
		return enterJoint
	case "leave-joint":
		return leaveJoint
	}
	return ""
}

func choose(condition bool, ifTrue, ifFalse situation) situation {
	if condition {
		return ifTrue
	}
	return ifFalse
}

// listed returns the step's member as the cluster has it. That is the zero
// Member for a newcomer that has no ID yet, and for one that is removed.
func (s Step) listed() membership.Member {
	m, _ := s.Before.Member(s.Member.ID)
	return m
}

// name returns how the step's member is called, or "" if it is about none.
func (s Step) name() string {
	if s.Member.ID == 0 {
		return cmp.Or(s.Member.Name, strings.Join(s.Member.PeerURLs, ","))
	}
	return s.Member.String()
}

// words returns the words that a text may hold, each followed by its value.
func (s Step) words() []string {
	var parts []string
	for _, part := range s.Change.Parts() {
		parts = append(parts, part.Kind().String()+" "+s.Before.Describe(part.ID()))
	}
	return []string{
		"{member}", s.name(),
		"{peer-urls}", strings.Join(s.Member.PeerURLs, ","),
		"{start-flags}", s.startFlags(),
		"{pause}", s.Pause.Round(time.Millisecond).String(),
		"{parts}", strings.Join(parts, ", "),
	}
}

// startFlags returns what a new member needs in order to join.
func (s Step) startFlags() string {
	const existing = "--initial-cluster-state=existing"
	if s.InitialCluster == "" {
		return existing + ", and with the --initial-cluster that member add printed"
	}
	return fmt.Sprintf("the flags --name=%s --initial-advertise-peer-urls=%s --initial-cluster=%s %s",
		text.ShellQuote(s.Member.Name), text.ShellQuote(strings.Join(s.Member.PeerURLs, ",")), text.ShellQuote(s.InitialCluster), existing)
}

// cautions returns what to add to the text on every platform.
func (s Step) cautions() string {
	m := s.listed()
	leader, _ := s.Before.Leader()
	takesDown := s.Action == "remove" || s.Action == "restart"
	soleVoter := m.Role.Votes() && s.Before.Counts().Voters == 1
	switch {
	case s.Action == "restart" && soleVoter:
		return "; it is the only voter, so writes pause until it is back"
	case takesDown && leader == 0 && m.Role.Votes() && m.Presence() != membership.Down:
		return "; the leader is not known, so if this is it, move leadership first"
	case s.Action == "await-removal" && s.Before.Counts().Voters == 1:
		return "; with one voter left, that is so once the removal has succeeded"
	case s.Action == "update" && soleVoter:
		return "; set them in its own configuration too, before its restart"
	case s.Action == "update" && m.Role == membership.Learner:
		return "; set them in its own configuration too; never do this to a learner on etcd before 3.5.31 or on 3.6 " +
			"before 3.6.12, which would take it for a voter"
	case s.Action == "update":
		return "; set them in its own configuration too, and count it as down until it has restarted"
	}
	return ""
}
