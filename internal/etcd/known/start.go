package known

import "github.com/raftguard/raftguard/internal/etcd/advice"

// TwoClustersRemedy is what to do about two clusters, however they show.
const TwoClustersRemedy = "find out which has the data that you need, and force nothing; " +
	"stop the members of the other, and back up and empty their data directories; remove those that the first lists as started, and add them again; " +
	"then start them with --initial-cluster-state=existing, since new makes a cluster of its own"

// startErrors are what a member says when it cannot take its place.
var startErrors = []*Error{
	{
		Code: Removed, Title: "the member has been permanently removed from the cluster",
		Phrases: []string{"data-dir used by this member must be removed", "this node has been removed from the cluster"},
		Meaning: "the member was removed, and the others will never take its ID back; the cluster itself may be well",
		Next:    advice.Run(advice.Rejoin),
	},
	{
		Title:   "member count is unequal",
		Meaning: "the joining member's --initial-cluster does not name the same members as the cluster lists: it was not added first, or the list holds a leftover",
		Next:    advice.Say("add the member first, remove any leftover, and make --initial-cluster match the list").Run(advice.ListMembers),
	},
	{
		Title:   "unmatched member while checking PeerURLs",
		Phrases: []string{"PeerURLs: no match found for existing member"},
		Meaning: "a peer URL in the joining member's --initial-cluster is not the one that the cluster lists",
		Next:    advice.Say("make --initial-cluster match the list").Run(advice.ListMembers),
	},
	{
		Title:   "has already been bootstrapped",
		Meaning: "a member that the cluster knows was started as new, with an empty data directory",
		Next:    advice.Say("give it back its data; if that is gone, remove it").Run(advice.Remove).Run(advice.Rejoin),
	},
	{
		Title:   "Was the raft log corrupted, truncated, or lost?",
		Meaning: "a member has lost entries that it had acknowledged, most often because its data directory was emptied",
		Next:    advice.Say("remove it").Run(advice.Remove).Run(advice.Rejoin),
	},
	{
		Code: OtherCluster, Title: "cluster ID mismatch",
		Meaning: "there are two clusters: a member was started as a new cluster, or with another cluster's data, at an address that this one lists",
		Next:    advice.Say(TwoClustersRemedy),
	},
	{
		Title: "rejected stream from remote peer because it was removed", Here: "that is",
		Phrases: []string{"since it was removed"},
		Meaning: "a member that was removed still runs, with its old data directory, and the others turn it away",
		Next:    advice.Say("stop that member").Run(advice.Rejoin),
	},
	{
		Title:   "cannot fetch cluster info from peer urls",
		Meaning: "a joining member asked every other peer URL in its --initial-cluster for the members, and none answered",
		Next: advice.Say("check that the others run, that --initial-cluster has their peer URLs, and that this host reaches those with its peer certificate; " +
			"if one is listed at a loopback address, update it first").Run(advice.ListMembers),
	},
	{
		Title:   "couldn't find local name",
		Phrases: []string{"but missing from --initial-advertise-peer-urls", "but missing from --initial-cluster"},
		Meaning: "--initial-cluster does not have the member's own --name at its own --initial-advertise-peer-urls",
		Next:    advice.Say("make those three agree with each other, and with the peer URL that was added").Run(advice.ListMembers),
	},
	{
		Code: NotPublished, Title: "failed to publish local member to cluster through raft", EndsWithElection: true,
		Meaning: "the member has started, and serves no client until it has a leader; it tries again by itself",
		Next:    advice.Say("check that a majority of the voters run, and that they reach each other's peer URLs"),
	},
}

// probeErrors come from a distribution's own health check. They quote an error of
// etcd's, which then is no answer to a request of the user's.
var probeErrors = []*Error{
	{
		Title: "Health check failed: etcdserver: rpc not supported for learner", NotEtcds: true, Platform: advice.Talos,
		Meaning: "the node has joined as a learner, and has not been promoted; Talos promotes it once it has caught up",
		Next:    advice.Say("wait; if it lasts, check that the leader reaches the peer URL that is listed for this node").Run(advice.ListMembers),
	},
	{
		Title: "Health check failed: etcdserver: request timed out", NotEtcds: true, Platform: advice.Talos,
		Meaning: "Talos's own read through this member got no answer: the member is cut off, or quorum is lost",
		Next:    advice.Say("find out which voters run; force nothing before you know that quorum is lost").Run(advice.AskStatus),
	},
}

// readTheJoinersLog is for an installer that only says that its etcd did not come up.
var readTheJoinersLog = advice.Say("the cause is in etcd's own log on the new node, so give that").Run(advice.ReadLog).
	Say("before another try, look for a member that this one has left").Run(advice.ListMembers)

// joinErrors are what installers say when a join does not go through.
var joinErrors = []*Error{
	{
		Code: AddressTaken, Title: "Adding member … to etcd cluster", NotEtcds: true, Here: "that is",
		Meaning: "a server asks to join at a peer URL that a listed member has, which is left from an earlier node",
		Next:    advice.Say("find that member's ID").Run(advice.ListMembers).Say("if its node is gone, remove it").Run(advice.Remove),
	},
	{
		Title: "timeout waiting for etcd cluster to be available", NotEtcds: true, Platform: advice.Kubeadm,
		Meaning: "kubeadm has added the new member, and it did not come up; if it was added as a voter to a cluster of one, quorum is lost until it starts",
		Next:    readTheJoinersLog,
	},
	{
		Title: "etcd is waiting to join the cluster", NotEtcds: true, Platform: advice.Talos,
		Meaning: "the node has no etcd data, and has found no cluster that takes it: none was bootstrapped, or it cannot reach one, or that one refuses",
		Next: advice.Say("bootstrap only if no cluster exists yet, and then on one node alone; " +
			"otherwise check that this node reaches the others on ports 2379 and 2380, and look for a dead member").Run(advice.ListMembers),
	},
	{
		Title: "failed to sync etcd config", NotEtcds: true,
		Meaning: "k0s asked a running controller to add this member, and etcd refused there: most often a dead member is still listed, or quorum is lost",
		Next:    advice.Say("etcd's error is in that controller's log; look for a member that is left from an earlier try").Run(advice.ListMembers),
	},
	{
		Title: "not adding self to cluster for now", NotEtcds: true,
		Meaning: "Bitnami's start-up script has no data, and finds too few healthy members to join; pods that all wait so wait for each other",
		Next:    advice.Say("find out which members still have their data, and start those first; empty no volume").Run(advice.AskEndpoints),
	},
	{
		// Ansible puts a bracket after a task's name only when it has failed.
		Title: "Add member to etcd cluster (", NotEtcds: true,
		Meaning: "etcd refused kubespray's request to add the member: a dead member is still listed, or an earlier try has added it",
		Next:    advice.Say("look for a member that is down or unstarted").Run(advice.ListMembers),
	},
	{
		Title: "Wait for etcd cluster to be healthy (", NotEtcds: true,
		Meaning: "kubespray's health check failed on some member, most often on one that is new",
		Next:    readTheJoinersLog,
	},
}
