package advice

import "slices"

// k3s and RKE2 share their server's code, and differ in little but names.
var (
	k3s = rancher(K3s, "k3s", "journalctl -u k3s | raftguard status",
		rancherProcedure("k3s", "k3s", "k3s kubectl"),
		" k3s[", "/var/lib/rancher/k3s", "restart k3s to rejoin")

	// etcd is a pod there, which outlives the service.
	rke2 = rancher(RKE2, "rke2-server", readPodLog,
		rancherProcedure("rke2", "rke2-server", "/var/lib/rancher/rke2/bin/kubectl --kubeconfig /etc/rancher/rke2/rke2.yaml", "rke2-killall.sh"),
		" rke2[", "/var/lib/rancher/rke2", "rke2-server.service")
)

func rancher(platform Platform, service, readLog string, recovery procedure, signs ...string) *distribution {
	tls := "/var/lib/rancher/" + string(platform) + "/server/tls/etcd/"
	promote := awaitPromotion("wait until {platform} has promoted {member}; it evicts a learner that stalls for five minutes")
	remove := []instruction{
		{
			when:     hasOwnNode,
			say:      "remove {member}, by asking {platform} to take its node out of etcd",
			commands: []string{"kubectl annotate node {node} etcd.{platform}.cattle.io/remove=true --overwrite"},
		},
		// To annotate the wrong node would remove the wrong member. The ID is always right.
		{when: not(hasOwnNode), say: "remove {member}", commands: []string{removeMember}},
	}
	return &distribution{
		platform: platform,
		signs:    signs,
		host: Host{
			ClientURL: "https://127.0.0.1:2379",
			PeerURL:   "https://127.0.0.1:2380",
			HTTPURL:   "https://127.0.0.1:2382",
			Client:    Certificates{tls + "server-ca.crt", tls + "client.crt", tls + "client.key"},
			Peer:      Certificates{tls + "peer-ca.crt", tls + "peer-server-client.crt", tls + "peer-server-client.key"},
		},
		tasks: with(etcdctlTasks, tasks{
			ReadLog:    run(readLog),
			AddLearner: say("{platform} does that when a server joins"),
			Promote:    say("wait: {platform} promotes it by itself"),
			Rejoin:     say(onceQuorumIsSeen + "restart {platform} on that server, which sets etcd's old data directory aside and joins again"),
		}),
		steps: steps{
			addLearner: say("on the host of {member}, set server: and token: in /etc/rancher/{platform}/config.yaml; " +
				"{platform} adds it as a learner when it starts"),
			startEmpty:      onHost("start {member} on its host, with no /var/lib/rancher/{platform}/server/db", "systemctl start "+service),
			startAgain:      onHost("{description}, on its host", "systemctl start "+service),
			awaitNewcomer:   awaitPromotion("{description}"),
			awaitLearner:    awaitPromotion("{description}"),
			awaitVoter:      awaitProof,
			awaitNewLeader:  awaitNextChange,
			promoteNewcomer: promote,
			promoteListed:   promote,
			transferLeader:  transferByEtcdctl,
			removeRunning:   remove,
			removeDead:      remove,
			awaitRemoval:    awaitUnlisted("{description}; keep its machine running until then"),
			stopForGood:     onHost("stop {member} for good, on its own host; then delete its Node object", "systemctl disable --now "+service),
			updateURLs:      updateByEtcdctl,
			restart:         onHost("restart {member} on its host, and keep its data", "systemctl restart "+service),
		},
		recovery: recovery,
	}
}

// rancherProcedure is that of k3s or of RKE2, which share their server's code.
func rancherProcedure(program, service, kubectl string, afterStop ...string) procedure {
	server := "/var/lib/rancher/" + program + "/server"
	config := "/etc/rancher/" + program + "/config.yaml"
	reset := program + " server --cluster-reset"
	resetNeeds := "It needs the service's own flags too, if it has any, but not --server: " +
		"it refuses while that, or server: in " + config + ", is set. It exits when it is done"
	start := instruction{say: "start it as usual", commands: []string{"systemctl start " + service}}
	return procedure{
		dataDir:      server + "/db/etcd",
		inspectWhere: onEachHost,
		inspect:      inspectOnHost,
		stop: []instruction{{
			say:      stopAll,
			commands: slices.Concat([]string{"systemctl stop " + service}, afterStop, []string{"cp -a " + server + "/db " + server + "/token " + newBackup}),
		}},
		start: map[Method][]instruction{
			Force: {
				ifDatabaseIsAhead,
				{say: "force a new cluster from {source}, on its host. " + resetNeeds, commands: []string{reset}},
				start,
			},
			// Its own restore demands the hash that only a saved snapshot has.
			RestoreDatabase: {
				restoreDatabase,
				{say: "have " + program + " take that cluster over. " + resetNeeds, commands: []string{reset}},
				start,
			},
			RestoreBackup: {
				{
					say:      "on the host of {source}, restore SNAPSHOT, the latest in " + server + "/db/snapshots. " + resetNeeds,
					commands: []string{reset + ` --cluster-reset-restore-path="${SNAPSHOT:?}"`},
				},
				start,
			},
		},
		check: []instruction{
			clearNoSpace,
			clearCorrupt,
			{say: checkKubernetes, commands: []string{"{ctl} member list", kubectl + " get nodes,pods -A"}},
		},
		rejoin: []instruction{{
			say: onlyIfGood + "move server/db away, and nothing else, on each other server, one at a time. " +
				"It rejoins by itself if its server: points at the new cluster; with cluster-init instead, it would start its own",
			commands: []string{"mv " + server + "/db " + setAside, "systemctl start " + service},
		}},
	}
}
