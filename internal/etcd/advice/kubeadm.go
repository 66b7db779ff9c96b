package advice

const kubeadmPKI = "/etc/kubernetes/pki/etcd/"

var kubeadm = &distribution{
	platform: Kubeadm,
	signs:    []string{kubeadmPKI, "[check-etcd]"},
	host: Host{
		ClientURL: "https://127.0.0.1:2379",
		Client:    Certificates{kubeadmPKI + "ca.crt", kubeadmPKI + "healthcheck-client.crt", kubeadmPKI + "healthcheck-client.key"},
		Peer:      Certificates{kubeadmPKI + "ca.crt", kubeadmPKI + "peer.crt", kubeadmPKI + "peer.key"},
	},
	tasks: with(etcdctlTasks, tasks{
		ReadLog:    run(readPodLog),
		AddLearner: say("kubeadm join does that"),
		Promote:    say("kubeadm join promotes it; if that has exited, promote it yourself", promoteMember),
		Rejoin:     say(onceQuorumIsSeen + "empty that node's data directory with kubeadm reset, and join it again"),
	}),
	steps: steps{
		addLearner: say("on the host of {member}, run the kubeadm join command with --control-plane, which adds it as a learner " +
			"(kubeadm token create --print-join-command, on a control plane node, prints the rest of it; the host also needs the certificates)"),
		startEmpty:      say("let kubeadm join start etcd on {member}, whose /var/lib/etcd must be empty"),
		startAgain:      say("{description}: on its host, see that the kubelet runs and etcd.yaml is in /etc/kubernetes/manifests"),
		awaitNewcomer:   awaitPromotion("{description}"),
		awaitLearner:    awaitPromotable,
		awaitVoter:      awaitProof,
		awaitNewLeader:  awaitNextChange,
		promoteNewcomer: awaitPromotion("wait until kubeadm join has promoted {member}"),
		promoteListed:   promoteByEtcdctl,
		transferLeader:  transferByEtcdctl,
		removeRunning:   onHost("remove {member}, on its own host", "kubeadm reset phase remove-etcd-member"),
		removeDead:      removeByEtcdctl,
		awaitRemoval:    awaitUnlisted("{description}"),
		stopForGood:     onHost("stop {member} for good, on its own host; then delete its Node object", "kubeadm reset"),
		updateURLs:      updateByEtcdctl,
		restart: say("restart {member}, and keep its data: on its host, edit /etc/kubernetes/manifests/etcd.yaml, " +
			"or move that file away until the pod has stopped and then back"),
	},
	recovery: kubeadmProcedure,
}

const readPodLog = "cat /var/log/pods/kube-system_etcd-*/etcd/*.log | raftguard status"

// The kubelet runs etcd for as long as its manifest is in the first place. It
// reads every file there, so the manifest is edited in the second.
const (
	liveManifest   = "/etc/kubernetes/manifests/etcd.yaml"
	parkedManifest = "/etc/kubernetes/etcd.yaml"
	startPod       = "cp " + parkedManifest + " " + liveManifest
)

var kubeadmProcedure = procedure{
	dataDir:      "/var/lib/etcd",
	inspectWhere: onEachHost,
	inspect:      inspectOnHost,
	stop: []instruction{{
		say: stopAll,
		commands: []string{
			"mv " + liveManifest + " " + parkedManifest,
			`while [ -n "$(crictl ps -q --name '^etcd$')" ]; do sleep 1; done`,
			"cp -a {dir}/member " + newBackup,
		},
	}},
	start: map[Method][]instruction{
		Force: {
			ifDatabaseIsAhead,
			{
				say:      "force a new cluster from {source}: on its host, start the pod with one more flag",
				commands: []string{`sed 's/^\( *\)- etcd$/&\n\1- --force-new-cluster/' ` + parkedManifest + " > " + liveManifest},
			},
			ifForcingPanics,
			{
				say:      "once it serves, put the manifest back as it was; left on, the flag evicts new members at the next restart",
				commands: []string{startPod},
			},
		},
		RestoreDatabase: {restoreDatabase, {say: "start its pod", commands: []string{startPod}}},
		RestoreBackup:   {restoreBackup, {say: "start its pod", commands: []string{startPod}}},
	},
	check: []instruction{
		clearNoSpace,
		clearCorrupt,
		removeLearners,
		{
			say:      "restart the API server there, whose cache may be ahead of etcd",
			commands: []string{`crictl stop $(crictl ps -q --name '^kube-apiserver$')`},
		},
		{
			say:      checkKubernetes,
			commands: []string{"{ctl} member list", "kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes,pods -A"},
		},
	},
	rejoin: []instruction{
		{
			say:      onlyIfGood + "reset each other control-plane node, which deletes its data",
			commands: []string{"kubeadm reset"},
		},
		{
			say: "join them again one at a time, each with the command that this prints on the host of {source}",
			commands: []string{
				`kubeadm token create --print-join-command --certificate-key "$(kubeadm init phase upload-certs --upload-certs | tail -n 1)"`,
			},
		},
	},
}
