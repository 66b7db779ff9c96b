package advice

// Talos has no shell and no etcdctl, and its certificates never leave the nodes.
var talos = &distribution{
	platform: Talos,
	signs:    []string{"talosctl ", "[talos]", "/system/secrets/etcd/"},
	tasks: tasks{
		ListMembers:    run("talosctl etcd members"),
		ListWithSource: run("talosctl --nodes {leader-host} etcd members"),
		ListAlarms:     run("talosctl etcd alarm list"),
		AskStatus:      run(talosStatus),
		AskEndpoints:   run(talosStatus),
		Collect:        run(talosPipe),
		Prove:          talosProof,
		LookLive:       talosProof,
		Observe:        say("with a leader, run", talosPipe),
		ReadLog:        run("talosctl --nodes {host} logs etcd | raftguard status"),
		FreeSpace:      run("talosctl --nodes {host} etcd defrag"), // the API server compacts
		Disarm:         run("talosctl etcd alarm disarm"),
		Remove:         run("talosctl etcd remove-member {id}"),
		Update:         say("Talos does that, from " + talosAddresses),
		AddLearner:     say("Talos does that when a control plane node joins"),
		Promote:        say("wait: Talos promotes it by itself"),
		MoveLeader:     say("Talos picks the next leader itself", talosForfeit),
		Rejoin: say(onceQuorumIsSeen+"empty that node's data directory, and it joins again by itself",
			"talosctl --nodes {host}"+talosReset),
		AskPeers:    say("ask each one, and keep standard error", talosStatus+" 2>&1"),
		PlanRestart: run("raftguard plan --restart {ids}"),
	},
	steps: steps{
		addLearner: say("apply a control plane configuration to {member}; Talos adds it as a learner by itself",
			"talosctl --nodes {host} apply-config --insecure --file controlplane.yaml"),
		startEmpty:      say("let Talos start etcd on {member}, whose EPHEMERAL partition must hold no etcd data"),
		startAgain:      say("start the machine of {member} again, with the data that it has"),
		awaitNewcomer:   say(talosCaughtUp),
		awaitLearner:    say(talosCaughtUp),
		awaitVoter:      say(talosCaughtUp + ", and talosctl service etcd that it is healthy"),
		awaitNewLeader:  say("wait until talosctl etcd status shows the new leader, and talosctl service etcd that every voter is healthy"),
		promoteNewcomer: say("wait until Talos has promoted {member}"),
		promoteListed:   say("wait until Talos has promoted {member}"),
		transferLeader: say("move leadership away; Talos picks the next leader, so first remove any voter that is corrupt, "+
			"and if the leader is then not {member}, make the plan again", talosForfeit),
		removeRunning: say("remove {member}", "talosctl --nodes {host} etcd leave"),
		removeDead:    say("remove {member}", "talosctl --nodes {leader-host} etcd remove-member {id}"),
		awaitRemoval: say("{description}",
			`list="$(talosctl --nodes {voter-hosts} etcd members)"`, `! printf '%s\n' "$list" | grep -Eq " 0*"{id}" "`),
		stopForGood: say("stop {member} for good: erase its machine with talosctl reset; then delete its Node object"),
		updateURLs:  say("{description}, through " + talosAddresses + "; Talos updates the member itself"),
		restart:     say("restart {member}, and keep its data; to upgrade it, use talosctl upgrade instead", "talosctl --nodes {host} reboot"),
	},
	recovery: talosProcedure,
}

const (
	talosStatus    = "talosctl --nodes {voter-hosts} etcd status"
	talosPipe      = "{ talosctl etcd members; " + talosStatus + "; } 2>&1 | raftguard {question}"
	talosForfeit   = "talosctl --nodes {leader-host} etcd forfeit-leadership"
	talosAddresses = "the node's addresses or cluster.etcd.advertisedSubnets in its machine configuration"
	talosCaughtUp  = "wait until talosctl etcd status shows that {member} has caught up with the leader"
)

var talosProof = say("talosctl prints no proof that raftguard can read, so ask again with --assume-up once this shows each one healthy",
	"talosctl --nodes {voter-hosts} service etcd")

const (
	talosCopy  = `talosctl --nodes "${NODE:?}" cp /var/lib/etcd `
	talosReset = " reset --graceful=false --reboot --system-labels-to-wipe=EPHEMERAL"
)

// Talos cannot force. It restores, and only on a node that it has wiped, so the
// copy is checked first, and the other nodes keep their data until the end.
func talosRestore(file, flags string) []instruction {
	return []instruction{
		{
			say:      "check that the data to recover from can be read, and only then wipe the node of {source}, as Talos requires",
			commands: []string{"etcdutl snapshot status " + file, "talosctl --nodes {source-host}" + talosReset},
		},
		{
			say:      "wait until its etcd is in the state Preparing",
			commands: []string{"talosctl --nodes {source-host} service etcd"},
		},
		{
			say:      "make a cluster of one on {source}",
			commands: []string{"talosctl --nodes {source-host} bootstrap --recover-from=" + file + flags},
		},
	}
}

var talosFromDatabase = talosRestore("./backup-{source-host}/member/snap/db", " --recover-skip-hash-check")

var talosProcedure = procedure{
	dataDir:      `./etcd-"${NODE:?}"`,
	inspectWhere: "for each NODE that answers",
	inspect:      []string{talosCopy + "{dir}", `raftguard inspect {dir} > "report-${NODE:?}.json"`},
	stop: []instruction{
		{
			say:      "back up the data of each control-plane NODE that answers, by the address in its peer URL",
			commands: []string{talosCopy + `./backup-"${NODE:?}"`},
		},
		{
			say:      "shut down each such NODE but that of {source}, and keep the others from starting",
			commands: []string{`talosctl --nodes "${NODE:?}" shutdown --force`},
		},
	},
	start: map[Method][]instruction{
		Force:           talosFromDatabase,
		RestoreDatabase: talosFromDatabase,
		RestoreBackup:   talosRestore(`"${SNAPSHOT:?}"`, ""),
	},
	check: []instruction{
		clearNoSpace,
		clearCorrupt,
		{say: checkKubernetes, commands: []string{"talosctl --nodes {source-host} etcd members", "kubectl get nodes,pods -A"}},
	},
	rejoin: []instruction{{
		say:      onlyIfGood + "power on each other NODE, one at a time, and wipe it at once; it rejoins by itself",
		commands: []string{`talosctl --nodes "${NODE:?}"` + talosReset},
	}},
}
