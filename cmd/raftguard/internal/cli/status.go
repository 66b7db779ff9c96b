package cli

import (
	"cmp"

	"github.com/raftguard/raftguard/cmd/raftguard/internal/render"
	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

func (o *options) status(seen etcdview.Result, a *answer) error {
	// The user's release stands in for members that did not say theirs.
	versions := seen.Versions
	seen.Versions = map[membership.ID]string{}
	for _, m := range a.cluster.Members() {
		if version := cmp.Or(versions[m.ID], o.etcdVersion); version != "" {
			seen.Versions[m.ID] = version
		}
	}
	report, err := diagnose.Options{Platform: seen.Platform, Access: o.tools(seen).Access, Versions: seen.Versions, Findings: seen.Findings}.Examine(a.cluster)
	a.result = render.Status{Cluster: a.cluster, Versions: versions, Report: report}
	status := a.cluster.Quorum().Status()
	switch {
	case status == quorum.Lost || a.cluster.State().NoLeader:
		a.code = exitNo
	case status == quorum.Uncertain:
		a.code = exitUndecided
	}
	return err
}
