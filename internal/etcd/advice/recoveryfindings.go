package advice

import (
	"strings"

	"github.com/raftguard/raftguard/internal/text"
	"github.com/raftguard/raftguard/membership"
)

// The advice here is what the findings of a diagnosis end with.

// Disarm returns the command that clears every alarm.
func (t Tools) Disarm() string {
	if t.Name == Talos {
		return "talosctl etcd alarm disarm"
	}
	return t.Ctl("alarm disarm")
}

// FreeSpace returns the commands that drop the keys' history and shrink the
// database. Compacting fails if there is nothing to drop, which is no reason to stop.
func (t Tools) FreeSpace() string {
	if t.Name == Talos {
		return `talosctl --nodes "${NODE:?}" etcd defrag` // the API server compacts
	}
	revision := `"$(` + t.Ctl("endpoint status -w fields") + ` | sed -n 's/^"Revision" : //p' | head -n 1)"`
	return t.Ctl("compact --physical "+revision) + "; " + t.Ctl("defrag --cluster")
}

// AdvisePromotion says how a learner that is ready becomes a voter.
func (t Tools) AdvisePromotion(id membership.ID) string {
	switch t.Name {
	case Kubeadm:
		return "kubeadm join promotes it; if that has exited, promote it yourself: " + t.Ctl("member promote "+id.String())
	case K3s, RKE2, Talos:
		return "wait: " + string(t.Name) + " promotes it by itself"
	case Etcd, "":
	}
	return "promote it: " + t.Ctl("member promote "+id.String())
}

// AdviseAsking says how to learn whether some members are up. There may be no
// quorum, so it names only what answers without one.
func (t Tools) AdviseAsking(members []membership.Member) string {
	const otherwise = "; if you know which are down, say so with --down"
	if t.Name == Talos {
		return "ask each one, and keep standard error: " + t.AskStatus() + " 2>&1" + otherwise
	}
	var peerURLs []string
	for _, m := range members {
		if len(m.PeerURLs) > 0 && hostOf(m.PeerURLs[0]) != "" {
			peerURLs = append(peerURLs, m.PeerURLs[0])
		}
	}
	endpoints := "URL,URL"
	if len(peerURLs) == len(members) {
		endpoints = text.ShellQuote(strings.Join(peerURLs, ","))
	}
	return "ask each one at its peer URL, which answers even after a restart without quorum: " +
		"raftguard status --endpoints " + endpoints + otherwise
}

// PlanRestart returns the command that plans a rolling restart of some members.
func (t Tools) PlanRestart(ids []membership.ID) string {
	return "raftguard plan --restart " + joinIDs(ids)
}
