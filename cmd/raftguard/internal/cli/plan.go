package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/raftguard/raftguard/cmd/raftguard/internal/render"
	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

func (o *options) plan(seen etcdview.Result, a *answer) error {
	r := goalReader{options: o, cluster: a.cluster}
	if err := r.read(); err != nil {
		return err
	}
	a.notes = append(a.notes, r.notes...)
	options, via, err := o.planOptions(seen, a)
	if err != nil {
		return err
	}
	options.Restarted = r.restarted
	if slices.Contains(r.goal.Remove, via) {
		return errViaIsRemoved
	}

	p, err := plan.Make(a.cluster, r.goal, options)
	if typo := r.missingMember(); typo != nil {
		err = typo
	}
	var blocked *plan.BlockedError
	switch {
	case errors.As(err, &blocked):
		a.result = render.NoPlan{BlockedError: blocked, Tools: o.tools(seen)}
		a.code = exitCodes[blocked.Verdict.Outcome()]
		return nil
	case errors.Is(err, plan.ErrNeedsNewcomers):
		return fmt.Errorf("%w; give each with --add NAME=URL", err)
	case err != nil:
		return err
	}

	removesVia := func(s plan.Step) bool { return s.Action == plan.Remove && s.Member == via }
	if slices.ContainsFunc(p.Steps, removesVia) {
		return errViaIsRemoved // it was chosen by --voters
	}
	tools := o.tools(seen)
	tools.Via = via
	a.notes = append(a.notes, planNotes(p)...)
	a.result = render.Plan{Plan: p, Worded: tools.Plan(p.Steps)}
	return nil
}

var errViaIsRemoved = errors.New("--via names a member that the plan removes")

// planOptions returns the options that the flags and the release call for, and
// the member that --via names, if any.
func (o *options) planOptions(seen etcdview.Result, a *answer) (plan.Options, membership.ID, error) {
	options := plan.Options{Joint: o.joint, Limits: o.limits, Policies: o.policies()}
	policy, etcd, err := o.release(seen, false)
	switch {
	case err != nil:
		return options, 0, err
	case etcd == nil:
	case etcd.Missing != "":
		a.notes = append(a.notes, "the plan does not allow for etcd's own checks: "+etcd.Missing)
	default:
		options.Policies = append(options.Policies, policy)
		if o.joint {
			a.notes = append(a.notes, "etcd has no joint consensus, so the plan takes single steps")
		}
	}
	if len(o.update)+len(o.add) > 0 {
		versions := slices.Sorted(maps.Values(seen.Versions))
		if o.etcdVersion != "" {
			versions = append(versions, o.etcdVersion)
		}
		options.Policies = append(options.Policies, learnerUpdatePolicy{versions: versions})
	}
	return options, policy.Via, nil
}

// A learnerUpdatePolicy lets a learner's peer URLs change only if every release
// in the cluster is known to keep it a learner. The release of the member that
// takes the request is not enough, since each member applies the update itself.
type learnerUpdatePolicy struct{ versions []string }

func (p learnerUpdatePolicy) Admit(c membership.Cluster, ch membership.Change) error {
	if ch.Kind() != membership.KindUpdate {
		return nil
	}
	if m, _ := c.Member(ch.ID()); m.Role != membership.Learner {
		return nil
	}
	if len(p.versions) == 0 {
		return unknownReleaseError{}
	}
	for _, version := range p.versions {
		release, err := etcdrules.New(version)
		if err != nil {
			return unknownReleaseError{}
		}
		if err := release.Admit(c, ch); err != nil {
			return err
		}
	}
	return nil
}

type unknownReleaseError struct{}

func (unknownReleaseError) Error() string {
	return "some releases of etcd take a learner for a voter once its peer URLs change, and the release is not known"
}

func (unknownReleaseError) Unwrap() error { return membership.ErrUnknownFacts }

func (unknownReleaseError) Remedy() string {
	return "give --etcd-version; or remove the learner, and add it again with its new peer URLs"
}
