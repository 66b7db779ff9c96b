package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/raftguard/raftguard/cmd/raftguard/internal/render"
	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// An answer is the command's outcome on one observation.
type answer struct {
	cluster membership.Cluster
	result  render.Result
	code    int
	notes   []string
	err     error
}

var exitCodes = map[membership.Outcome]int{
	membership.Allowed: exitYes, membership.Refused: exitNo, membership.Undecided: exitUndecided,
}

// answer observes the cluster, and runs the command on it.
func (o *options) answer(ctx context.Context, src source) answer {
	seen, err := src(ctx)
	if err == nil {
		seen.Cluster, err = o.whatIf(seen.Cluster, seen.Historic)
	}
	if err != nil {
		return answer{err: err}
	}
	seen.Platform = cmp.Or(diagnose.Platform(o.platform), seen.Platform)
	a := answer{cluster: seen.Cluster, notes: seen.Notes}
	if o.command != "status" {
		// A verdict says that a member is unknown. Only the evidence says why.
		for _, f := range seen.Findings {
			a.notes = append(a.notes, string(f.Code)+": "+f.Message+"; next: "+f.Remedy)
		}
	}
	switch o.command {
	case "check":
		a.err = o.check(seen, &a)
	case "plan":
		a.err = o.plan(seen, &a)
	case "status":
		a.err = o.status(seen, &a)
	case "snapshot":
		a.cluster, a.err = asSnapshot(seen)
		a.result = render.Snapshot{Cluster: a.cluster}
	}
	return a
}

// asSnapshot returns the cluster to save. A snapshot cannot say that it is from a
// log, or that there is a second cluster. Marked as incomplete, it still allows no
// change and advises no forcing. A lost quorum allows no change anyway.
func asSnapshot(seen etcdview.Result) (membership.Cluster, error) {
	twoClusters := slices.ContainsFunc(seen.Findings, func(f diagnose.Finding) bool { return f.Code == diagnose.TwoClusters })
	lost := seen.Cluster.Quorum().Status() == quorum.Lost
	return seen.Cluster.Edit(func(s *membership.State) {
		s.Incomplete = s.Incomplete || twoClusters && lost || seen.Historic && !lost
	})
}

// tools say whose commands to print.
func (o *options) tools(seen etcdview.Result) advice.Tools {
	access := advice.Access{Etcdctl: o.live.etcdctl(), Live: o.isLive, Endpoints: o.live.clientEndpoints(seen), ClientURLs: seen.ClientURLs}
	return advice.Tools{Platform: seen.Platform, Access: access, Cluster: seen.Cluster, Versions: seen.Versions}
}

// policies returns those that the flags ask for.
func (o *options) policies() []membership.Policy {
	if len(o.refusedWarnings) == 0 {
		return nil
	}
	return []membership.Policy{membership.RefuseWarnings(o.refusedWarnings...)}
}
