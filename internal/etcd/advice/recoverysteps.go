package advice

import (
	"slices"

	"github.com/raftguard/raftguard/internal/etcd/release"
	"github.com/raftguard/raftguard/membership"
)

// This file is the way back from lost quorum on each platform, as data.
// docs/recovery.md says which of it has been run, and what the rest follows.

// forcingWithout is the condition for a trap of forcing. A release that is not
// known has no feature, and so has every trap.
func forcingWithout(f release.Feature) func(Outage) bool {
	return func(o Outage) bool { return o.Method == Force && !o.Release.Has(f) }
}

// knownToPanic keeps the long way round a panic from those who hardly run so old a release.
func knownToPanic(o Outage) bool {
	return o.Release.Known() && forcingWithout(release.ForcesPastLearners)(o)
}

func alarmed(kind membership.AlarmType) func(Outage) bool {
	return func(o Outage) bool {
		raised := slices.ContainsFunc(o.Alarms, func(a membership.Alarm) bool { return a.Type == kind })
		return raised && o.Method != RestoreBackup
	}
}

var procedures = map[Name]procedure{
	Etcd:    etcdProcedure,
	Kubeadm: kubeadmProcedure,
	K3s:     rancherProcedure("k3s", "k3s", "k3s kubectl"),
	RKE2: rancherProcedure("rke2", "rke2-server", "/var/lib/rancher/rke2/bin/kubectl --kubeconfig /etc/rancher/rke2/rke2.yaml",
		"rke2-killall.sh"), // etcd is a pod there, which outlives the service
	Talos: talosProcedure,
}

// Old data is copied or moved, never deleted. Each goes to a new directory that
// only its owner can read, since it holds secrets.
const (
	newBackup = `"$(mktemp -d ~/etcd-backup.XXXXXX)"`
	setAside  = `"$(mktemp -d ~/etcd-old.XXXXXX)"`

	stopAll    = "stop every member that runs, keep the others from starting, and back up each one's data"
	onlyIfGood = "only if that check passed, "
)

var inspectOnHost = []string{`raftguard inspect {dir} > "report-$(hostname).json"`}

// swapInRestored replaces a member's data only once the restore has succeeded.
// It moves the member directory, since the one above is often a mount point.
var swapInRestored = []string{
	"{restore}",
	"chown -R --reference={dir} {dir}/restored",
	"{ test ! -e {dir}/member || mv {dir}/member " + setAside + "; }",
	"mv {dir}/restored/member {dir}/member",
	"rmdir {dir}/restored",
}

var (
	restoreDatabase = instruction{
		say:      "on the host of {source}, make a cluster of one from its database, with the tools of its own release of etcd",
		commands: swapInRestored,
	}
	restoreBackup = instruction{
		say:      "on the host of {source}, make a cluster of one from SNAPSHOT, your latest backup; PEER_URL is that voter's",
		commands: swapInRestored,
	}
	// Forcing would leave entries in the database and not in the log. The source
	// then has them, and a member that joins and replays the log never does.
	ifDatabaseIsAhead = instruction{
		when: forcingWithout(release.ForceKeepsApplied),
		say: `only if raftguard inspect now shows "applied" above "commit" for {source}, as after a crash: ` +
			"before etcd 3.5.22 and 3.6.1, members that join would then lack its last writes, so first rebuild its log from its database",
		commands: swapInRestored,
	}
	ifForcingPanics = instruction{
		when: knownToPanic,
		say: `only if it panics about a "ConfChange Type", as releases before 3.4.14 do when the log holds a learner: ` +
			"restore its database instead, and then start it without the flag",
		commands: swapInRestored,
	}
	removeLearners = instruction{
		when: func(o Outage) bool { return o.HasLearner && forcingWithout(release.ForceDropsLearners)(o) },
		say:  "before etcd 3.5.25 and 3.6.6 a learner can survive forcing, and then blocks the next one; remove any that is left",
		commands: []string{
			`for id in $({ctl}member list | grep ', true$' | cut -d, -f1); do {ctl}member remove "$id"; done`,
		},
	}
	// An alarm is in the database, and so outlives the old cluster.
	clearNoSpace = instruction{
		when:     alarmed(membership.NoSpace),
		say:      "the NOSPACE alarm survives that: free space, then disarm",
		commands: []string{"{free space}", "{disarm}"},
	}
	clearCorrupt = instruction{
		when:     alarmed(membership.Corrupt),
		say:      "the CORRUPT alarm survives that: disarm it",
		commands: []string{"{disarm}"},
	}
)

const checkKubernetes = "check the new cluster: it must have one member, and the objects that you expect"

var etcdProcedure = procedure{
	dataDir: `"${DATA_DIR:?}"`,
	inspect: inspectOnHost,
	stop: []instruction{
		{
			say:      stopAll + "; DATA_DIR is its --data-dir. With systemd",
			commands: []string{"systemctl stop etcd", "cp -a {dir}/member " + newBackup},
		},
	},
	start: map[Method][]instruction{
		Force: {
			ifDatabaseIsAhead,
			{
				say: "force a new cluster from {source}: start it once as its usual user, with its usual FLAGS and one more " +
					"(with a configuration file, set force-new-cluster there instead)",
				commands: []string{"etcd ${FLAGS:?} --force-new-cluster"},
			},
			ifForcingPanics,
			{
				say:      "once it serves, stop it and start it as usual; left on, the flag evicts new members at the next restart",
				commands: []string{"systemctl start etcd"},
			},
		},
		RestoreDatabase: {restoreDatabase, {say: "start it as usual", commands: []string{"systemctl start etcd"}}},
		RestoreBackup:   {restoreBackup, {say: "start it as usual", commands: []string{"systemctl start etcd"}}},
	},
	check: []instruction{
		clearNoSpace,
		clearCorrupt,
		removeLearners,
		{
			say: "check the new cluster, at that member's endpoint: it must have one member, be healthy, and have the keys that you expect",
			commands: []string{
				"{ctl}member list",
				"{ctl}endpoint health",
				`{ctl}get "" --from-key --keys-only --limit 1 -w fields | grep Count`,
			},
		},
	},
	rejoin: []instruction{
		{
			say:      onlyIfGood + "move the old data away on each other member's host",
			commands: []string{"mv {dir}/member " + setAside},
		},
		{
			when: func(o Outage) bool { return o.Release.Known() && !o.Release.Has(release.PromoteCountsLearner) },
			say:  "on this release a lone voter cannot promote a learner, so upgrade it to 3.4.4 or later",
		},
		{
			say:      "add them back, one learner at a time; with ENDPOINT of the new cluster, and each one's NAME and PEER_URL",
			commands: []string{`raftguard plan --endpoints "${ENDPOINT:?}" --add "${NAME:?}=${PEER_URL:?}"`},
		},
	},
}

// The kubelet runs etcd for as long as its manifest is in the first place. It
// reads every file there, so the manifest is edited in the second.
const (
	liveManifest   = "/etc/kubernetes/manifests/etcd.yaml"
	parkedManifest = "/etc/kubernetes/etcd.yaml"
	startPod       = "cp " + parkedManifest + " " + liveManifest
)

var kubeadmProcedure = procedure{
	dataDir: "/var/lib/etcd",
	ctl: "etcdctl --endpoints=https://127.0.0.1:2379 --cacert /etc/kubernetes/pki/etcd/ca.crt " +
		"--cert /etc/kubernetes/pki/etcd/healthcheck-client.crt --key /etc/kubernetes/pki/etcd/healthcheck-client.key",
	inspect: inspectOnHost,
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
			commands: []string{"{ctl}member list", "kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes,pods -A"},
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

// rancherProcedure is that of k3s or of RKE2, which share their server's code.
func rancherProcedure(program, service, kubectl string, afterStop ...string) procedure {
	server := "/var/lib/rancher/" + program + "/server"
	config := "/etc/rancher/" + program + "/config.yaml"
	reset := program + " server --cluster-reset"
	resetNeeds := "It needs the service's own flags too, if it has any, but not --server: " +
		"it refuses while that, or server: in " + config + ", is set. It exits when it is done"
	start := instruction{say: "start it as usual", commands: []string{"systemctl start " + service}}
	return procedure{
		dataDir: server + "/db/etcd",
		ctl: "etcdctl --endpoints=https://127.0.0.1:2379 --cacert " + server + "/tls/etcd/server-ca.crt " +
			"--cert " + server + "/tls/etcd/client.crt --key " + server + "/tls/etcd/client.key",
		inspect: inspectOnHost,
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
			{say: checkKubernetes, commands: []string{"{ctl}member list", kubectl + " get nodes,pods -A"}},
		},
		rejoin: []instruction{{
			say: onlyIfGood + "move server/db away, and nothing else, on each other server, one at a time. " +
				"It rejoins by itself if its server: points at the new cluster; with cluster-init instead, it would start its own",
			commands: []string{"mv " + server + "/db " + setAside, "systemctl start " + service},
		}},
	}
}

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
			commands: []string{"etcdutl snapshot status " + file, "talosctl --nodes {node}" + talosReset},
		},
		{
			say:      "wait until its etcd is in the state Preparing",
			commands: []string{"talosctl --nodes {node} service etcd"},
		},
		{
			say:      "make a cluster of one on {source}",
			commands: []string{"talosctl --nodes {node} bootstrap --recover-from=" + file + flags},
		},
	}
}

var talosFromDatabase = talosRestore("./backup-{node}/member/snap/db", " --recover-skip-hash-check")

var talosProcedure = procedure{
	dataDir: `./etcd-"${NODE:?}"`,
	inspect: []string{talosCopy + "{dir}", `raftguard inspect {dir} > "report-${NODE:?}.json"`},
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
		{say: checkKubernetes, commands: []string{"talosctl --nodes {node} etcd members", "kubectl get nodes,pods -A"}},
	},
	rejoin: []instruction{{
		say:      onlyIfGood + "power on each other NODE, one at a time, and wipe it at once; it rejoins by itself",
		commands: []string{`talosctl --nodes "${NODE:?}"` + talosReset},
	}},
}
