// Package advice has every command that raftguard tells people to run, for
// etcd and for the distributions that manage it. No other package spells one out.
//
// Whoever finds a fault says what to do about it as an [Action], which names no
// tool. [Tools] then word it for one platform, with the user's endpoints and flags:
//
//	next := advice.Say("bring it back, or remove it").Run(advice.Remove, id)
//	tools.Word(next).Line() // "bring it back, or remove it: etcdctl member remove 3 --endpoints=..."
package advice

import (
	"slices"

	"github.com/raftguard/raftguard/membership"
)

// A Task is something that each platform does with its own commands.
type Task uint8

// The tasks. Those from [Remove] on are about the members given to [Action.Run].
const (
	ListMembers    Task = iota + 1
	ListWithSource      // list the members, in a form that says whose list it is
	ListAlarms
	AskStatus    // ask every member for its status
	AskEndpoints // the same without the member list, which needs quorum
	Collect      // pipe a full picture of a cluster that has quorum into raftguard
	Prove        // have every voter read through raft, and ask raftguard again
	LookLive     // let raftguard ask the members itself
	Observe      // get the present state, with quorum or without; it has its own words
	ReadLog      // pipe a member's log into raftguard; it needs no quorum
	FreeSpace    // drop the keys' history, and shrink the database
	Disarm       // clear every alarm

	Remove // remove a member that is not running
	Update // change a member's peer URLs
	AddLearner
	Promote // it has its own words, since some platforms do it by themselves
	MoveLeader
	Rejoin   // let a removed member join again; it has its own words
	AskPeers // ask members whether they are up, without quorum; it has its own words
	PlanRestart

	endOfTasks
)

// An Action is what to do next, before it is worded for a platform. It is
// immutable. The zero Action says nothing.
type Action struct {
	parts []part
}

// ObserveOrReadLog is how to see a cluster, for someone who has not given a log yet.
var ObserveOrReadLog = Run(Observe).Say("or give a survivor's log").Run(ReadLog)

// A part is either a sentence or a task.
type part struct {
	sentence string
	task     Task
	members  []membership.ID
	newcomer membership.Member // of [AddLearner]
}

// Say returns an action that is one sentence. The sentence names no tool, and
// may hold users' text.
func Say(sentence string) Action { return Action{}.Say(sentence) }

// Run returns an action that is one task.
func Run(task Task, about ...membership.ID) Action { return Action{}.Run(task, about...) }

// Say adds a sentence, which leads up to the tasks that follow it.
func (a Action) Say(sentence string) Action { return a.with(part{sentence: sentence}) }

// Run adds a task. If the task needs a member and none is given, its command
// reads the ID from a variable.
func (a Action) Run(task Task, about ...membership.ID) Action {
	return a.with(part{task: task, members: slices.Clone(about)})
}

// About returns the action with the member that it is to remove, or to join again.
func About(a Action, id membership.ID) Action {
	parts := slices.Clone(a.parts)
	for i, p := range parts {
		if p.task == Remove || p.task == Rejoin {
			parts[i].members = []membership.ID{id}
		}
	}
	return Action{parts}
}

// Then adds another action.
func (a Action) Then(next Action) Action { return a.with(next.parts...) }

func (a Action) with(parts ...part) Action { return Action{slices.Concat(a.parts, parts)} }

// IsZero reports whether the action says nothing.
func (a Action) IsZero() bool { return len(a.parts) == 0 }

// Plain returns the action in one line, worded for plain etcdctl.
func (a Action) Plain() string { return Tools{}.Word(a).Line() }
