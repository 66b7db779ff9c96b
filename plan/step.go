package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/raftguard/raftguard/membership"
)

// An Action is the stable name of what a [Step] does. The zero Action is that
// of the zero Step.
type Action string

// The actions.
const (
	AddLearner     Action = "add-learner"
	Start          Action = "start" // start the member's process
	AwaitCatchUp   Action = "await-catch-up"
	Promote        Action = "promote"
	TransferLeader Action = "transfer-leader"
	Remove         Action = "remove"
	AwaitRemoval   Action = "await-removal" // until no surviving voter lists the member
	Stop           Action = "stop"          // stop the member's process
	Wait           Action = "wait"
	EnterJoint     Action = "enter-joint"
	LeaveJoint     Action = "leave-joint"
	Done           Action = "done" // from [Next] only
)

// A Step is one thing to do or to wait for. The zero Step comes only with an error.
type Step struct {
	Action Action

	// Member is zero for a newcomer that has no ID yet, and for a step that is
	// about no single member.
	Member   membership.ID
	Name     string
	PeerURLs []string

	// Change is what to propose, if anything. A newcomer that has no ID yet has
	// a stand-in here.
	Change membership.Change
	// Pause is the length of a [Wait].
	Pause time.Duration
	// Tolerance is the cluster's after the step.
	Tolerance int

	// Command is the shell command for etcd, if there is one. It reads what the
	// plan cannot know from $PEER_URL and $NEW_ID.
	Command string
	// Description says what to do, or the condition to wait for. It is safe to print.
	Description string
}

// A draft is a step without its prose, which only the chosen route needs.
type draft struct {
	action    Action
	member    membership.Member
	change    membership.Change
	leader    membership.ID // before the step
	pause     time.Duration
	tolerance int
}

func (s *search) standIn(id membership.ID) bool {
	i, ok := s.taskOf[id]
	return ok && s.tasks[i].standIn
}

func (s *search) name(m membership.Member) string {
	if s.standIn(m.ID) {
		return cmp.Or(m.Name, strings.Join(m.PeerURLs, ","))
	}
	return m.String()
}

func (s *search) render(d draft) Step {
	m := d.member
	step := Step{
		Action: d.action, Member: m.ID, Name: m.Name, PeerURLs: slices.Clone(m.PeerURLs),
		Change: d.change, Pause: d.pause, Tolerance: d.tolerance,
	}
	name, id := s.name(m), m.ID.String()
	if s.standIn(m.ID) {
		step.Member, id = 0, `"${NEW_ID:?}"`
	}
	switch d.action {
	case AddLearner:
		step.Command, step.Description = addCommand(m), "add "+name+" as a learner"
	case Start:
		step.Description = "start " + name + " with an empty data directory and --initial-cluster-state=existing"
		if m.Started {
			step.Description = "start " + name + " again"
		}
	case AwaitCatchUp:
		step.Description = "wait until " + name + " is up and has caught up with the leader"
	case Promote:
		step.Command, step.Description = "etcdctl member promote "+id, "promote "+name
	case TransferLeader:
		step.Command, step.Description = "etcdctl move-leader "+id, "move leadership to "+name+"; send this to the leader"
	case Remove:
		step.Command, step.Description = "etcdctl member remove "+id, "remove "+name
		if d.leader == 0 && m.Role.Votes() && m.Presence() != membership.Down {
			step.Description += "; the leader is not known, so if this is it, move leadership first"
		}
	case AwaitRemoval:
		step.Description = "wait until no surviving voter lists " + name
	case Stop:
		step.Description = "stop " + name + " for good; wipe its data directory before the host joins again"
	case Wait:
		step.Command = fmt.Sprintf("sleep %g", d.pause.Seconds())
		step.Description = fmt.Sprintf("wait %v, until the links to new members count", d.pause)
	case EnterJoint:
		var parts []string
		for _, p := range d.change.Parts() {
			parts = append(parts, p.Kind().String()+" "+s.name(s.tasks[s.taskOf[p.ID()]].member))
		}
		step.Description = "enter a joint configuration: " + strings.Join(parts, ", ")
	default:
		step.Description = "leave the joint configuration"
	}
	if step.Member == 0 && (d.action == Promote || d.action == TransferLeader) {
		step.Description += "; NEW_ID is the ID that etcd gave it"
	}
	return step
}

func addCommand(m membership.Member) string {
	urls := `"${PEER_URL:?}"`
	if len(m.PeerURLs) > 0 {
		urls = quote(strings.Join(m.PeerURLs, ","))
	}
	name, flags := quote(cmp.Or(m.Name, "new")), "--learner --peer-urls="+urls
	if strings.HasPrefix(m.Name, "-") {
		return "etcdctl member add " + flags + " -- " + name
	}
	return "etcdctl member add " + name + " " + flags
}

// quote makes s one word to a POSIX shell.
func quote(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/"
	if strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
