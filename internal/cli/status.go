package cli

import (
	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/render"
	"github.com/raftguard/raftguard/quorum"
)

func (o *options) status(seen etcdview.Result, a *answer) error {
	report, err := diagnose.Options{Platform: diagnose.Platform(o.tools(seen).Name), Versions: seen.Versions}.Examine(a.cluster)
	a.result = render.Status{Cluster: a.cluster, Versions: seen.Versions, Report: report}
	status := a.cluster.Quorum().Status()
	switch {
	case status == quorum.Lost || a.cluster.State().NoLeader:
		a.code = exitNo
	case status == quorum.Uncertain:
		a.code = exitUndecided
	}
	return err
}
