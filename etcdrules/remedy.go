package etcdrules

import (
	"slices"

	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

// Remedy returns [membership.Verdict.Remedy] with the etcdctl command that
// carries it out, where there is one.
func Remedy(v membership.Verdict) string { return advice.Tools{}.Remedy(v).Plain() }

// Command returns the shell command that takes a step on plain etcd, or that fails
// until its wait is over. It is empty for a step that is taken on the member's own
// host, such as a start. The command reads what the plan cannot know from variables
// such as $PEER_URL and $NEW_ID, and fails if one is not set.
func Command(step plan.Step) string {
	if step.Action == "" || step.Action == plan.Done {
		return ""
	}
	worded := advice.Tools{}.Plan([]plan.Step{step})[0]
	return slices.DeleteFunc(worded, func(in advice.Instruction) bool { return in.OnHost }).Command()
}
