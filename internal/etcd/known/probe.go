package known

import "github.com/raftguard/raftguard/internal/etcd/advice"

// talosHealth begins a line of "talosctl service etcd".
const talosHealth = "LAST HEALTH MESSAGE   "

var findOutWhoRuns = advice.Say("find out which voters run; force nothing before you know that quorum is lost").Run(advice.AskStatus)

// probeErrors come from a health check that runs by itself. They quote an error of
// etcd's, which then is no answer to a request of the user's.
var probeErrors = []*Error{
	{
		Title: "Health check failed: etcdserver: rpc not supported for learner", NotEtcds: true, Platform: advice.Talos,
		Phrases: []string{talosHealth + "etcdserver: rpc not supported for learner"},
		Meaning: "the node has joined as a learner, and has not been promoted; Talos promotes it once it has caught up",
		Next:    advice.Say("wait; if it lasts, check that the leader reaches the peer URL that is listed for this node").Run(advice.ListMembers),
	},
	{
		Title: "Health check failed: etcdserver: request timed out", NotEtcds: true, Platform: advice.Talos,
		Phrases: []string{
			"Health check failed: context deadline exceeded",
			talosHealth + "etcdserver: request timed out", talosHealth + "context deadline exceeded",
		},
		Meaning: "Talos's own read through this member got no answer: the member is cut off, or quorum is lost",
		Next:    findOutWhoRuns,
	},
	{
		Title: "/health error; QGET failed", EndsWithElection: true,
		Phrases: []string{"serving /health false; QGET fails", "serving /health false; Range fails"},
		Meaning: "a health check's read through this member got no answer: the member is slow or cut off, or quorum is lost",
		Next:    findOutWhoRuns,
	},
	{
		Title: "Failed to test data store connection: context deadline exceeded", NotEtcds: true, EndsWithElection: true,
		Phrases: []string{"Failed to test etcd connection: context deadline exceeded", "failed to get etcd status: context deadline exceeded"},
		Meaning: "the server waits for its own etcd, which serves nobody until it has started and has a leader",
		Next:    findOutWhoRuns,
	},
	{
		Title: "failed to disarm etcd alarms", NotEtcds: true, EndsWithElection: true,
		Meaning: "the server tries to clear an alarm as it starts, and that needs quorum; it tries again by itself",
		Next:    findOutWhoRuns,
	},
}
