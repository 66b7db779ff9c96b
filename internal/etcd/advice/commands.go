package advice

import (
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// The commands here are those that a remedy names. Talos has no etcdctl, and
// on the other distributions it works as it does on plain etcd.

// ListMembers returns the command that prints the member list.
func (t Tools) ListMembers() string {
	if t.Name == Talos {
		return "talosctl etcd members"
	}
	return t.Ctl("member list")
}

// AskStatus returns the command that asks every member for its status.
func (t Tools) AskStatus() string {
	if t.Name == Talos {
		return "talosctl --nodes NODE,NODE etcd status"
	}
	return t.Ctl("endpoint status --cluster")
}

// Prove returns the command that has every voter read through raft.
func (t Tools) Prove() string { return t.Ctl("endpoint health --cluster") }

// RemoveDead returns the command that removes a member that is not running.
func (t Tools) RemoveDead(id membership.ID) string { return t.removeDead(id.String()) }

func (t Tools) removeDead(id string) string {
	if t.Name == Talos {
		return "talosctl etcd remove-member " + id
	}
	return t.Ctl("member remove " + id)
}

// CollectAll returns the commands whose output gives a full picture of a cluster that
// has quorum.
func (t Tools) CollectAll() string {
	commands := []string{t.ListMembers(), t.AskStatus()}
	if t.Name != Talos {
		commands = append(commands, t.Prove())
	}
	return "{ " + strings.Join(commands, "; ") + "; } 2>&1 | raftguard status"
}

// ReadLog returns the command that prints a member's log, on its host. It needs
// no quorum.
func (t Tools) ReadLog() string {
	switch t.Name {
	case K3s:
		return "journalctl -u k3s"
	case Kubeadm, RKE2:
		return "cat /var/log/pods/kube-system_etcd-*/etcd/*.log"
	case Talos:
		return "talosctl --nodes NODE logs etcd"
	case Etcd, "":
	}
	return "journalctl -u etcd"
}

// Ask says how to get the present state of a cluster, with quorum or without.
func (t Tools) Ask() string {
	if t.Name == Talos {
		return "with a leader, run: " + t.CollectAll()
	}
	return "run raftguard status --endpoints URL, which needs no quorum; or, with quorum: " + t.CollectAll()
}

// Collect is [Tools.Ask] for someone who has not given a log yet.
func (t Tools) Collect() string {
	return t.Ask() + "; or give a survivor's log: " + t.ReadLog() + " | raftguard status"
}

// Remedy returns a verdict's remedy, with the command that carries it out where
// there is one.
func (t Tools) Remedy(v membership.Verdict) string {
	command := t.remedyCommand(v)
	if command == "" {
		return v.Remedy()
	}
	return v.Remedy() + ": " + command
}

func (t Tools) remedyCommand(v membership.Verdict) string {
	alternative := v.Alternative()
	undecided := v.Outcome() == membership.Undecided
	managed := t.Name != "" && t.Name != Etcd
	switch {
	case alternative.Kind() == membership.KindRemove:
		return t.RemoveDead(alternative.ID())
	case alternative.Kind() == membership.KindAddLearner && !managed: // a distribution adds its own learner
		return t.Ctl("member add --learner")
	case v.Reason() == membership.ErrNotFound:
		return t.ListMembers()
	case undecided && v.Before().Incomplete:
		return t.ListMembersWithSource()
	case undecided && len(v.Probe()) > 0:
		return t.probe()
	}
	return ""
}

// probe has the health check too. With a status alone, a member whose disk hangs
// would go from unknown to up.
func (t Tools) probe() string {
	if t.Name == Talos {
		return t.AskStatus()
	}
	return t.AskStatus() + "; " + t.Prove()
}

// Warning returns a warning's message, with the command that would clear it
// where there is one.
func (t Tools) Warning(w membership.Warning) string {
	if w.Code == membership.WarnUnconfirmed {
		return w.Message + "; to confirm, add the output of: " + t.Prove() + " (a learner needs raftguard --endpoints)"
	}
	return w.Message
}

// ListMembersWithSource returns the command whose list says which member gave it.
func (t Tools) ListMembersWithSource() string {
	if t.Name == Talos {
		return "talosctl --nodes LEADER etcd members"
	}
	return t.Ctl("member list -w json")
}

// RemoveByID is [Tools.RemoveDead] for a member whose ID the user must look up.
func (t Tools) RemoveByID() string { return t.removeDead("ID") }

// UpdateByID returns the form of the command that changes a member's peer URLs.
func (t Tools) UpdateByID() string { return t.Ctl("member update ID --peer-urls=URL") }

// Rejoin says how a member that was removed joins again.
func (t Tools) Rejoin() string {
	const check = "once the other members are seen to have quorum, "
	switch t.Name {
	case K3s, RKE2:
		return check + "restart " + string(t.Name) + " on that server, which sets etcd's old data directory aside and joins again"
	case Kubeadm:
		return check + "empty that node's data directory with kubeadm reset, and join it again"
	case Talos:
		return check + "empty that node's data directory, and it joins again by itself: talosctl --nodes NODE reset --graceful=false --reboot --system-labels-to-wipe=EPHEMERAL"
	case Etcd, "":
	}
	return check + "back up and empty that member's data directory, and add it as a new learner: " + t.Ctl("member add NAME --learner --peer-urls=URL")
}
