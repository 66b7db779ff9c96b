package cli

import (
	"errors"
	"slices"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/render"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

func (o *options) plan(seen etcdview.Result, a *answer) error {
	goal, err := o.goalOn(a.cluster)
	if err != nil {
		return err
	}
	options := plan.Options{Joint: o.joint, Limits: o.limits, Policies: o.policies()}
	switch policy, etcd, err := o.release(seen, false); {
	case err != nil:
		return err
	case etcd == nil:
	case etcd.Missing != "":
		a.notes = append(a.notes, "the plan does not allow for etcd's own checks: "+etcd.Missing)
	default:
		if slices.Contains(goal.Remove, policy.Via) {
			return errors.New("--via names a member that the plan removes")
		}
		if options.Policies = append(options.Policies, policy); o.joint {
			a.notes = append(a.notes, "etcd has no joint consensus, so the plan takes single steps")
		}
	}

	p, err := plan.Make(a.cluster, goal, options)
	// The library takes an ID that is no member's as removed. Typed, it is more
	// likely a mistake.
	for _, id := range goal.Remove {
		if v := membership.Check(a.cluster, membership.Remove(id)); v.Reason() == membership.ErrNotFound {
			err = &plan.BlockedError{Verdict: v}
		}
	}
	if blocked := (*plan.BlockedError)(nil); errors.As(err, &blocked) {
		a.result, a.code = render.NoPlan{BlockedError: blocked}, exitCodes[blocked.Verdict.Outcome()]
		return nil
	}
	a.result = render.Plan{Plan: p}
	return err
}

func (o *options) goalOn(c membership.Cluster) (g plan.Goal, err error) {
	for _, arg := range o.add {
		n, err := o.newcomer(arg)
		if err != nil {
			return g, err
		}
		g.Add = append(g.Add, n)
	}
	if g.Promote, err = resolveAll(c, o.promote); err == nil {
		g.Remove, err = resolveAll(c, o.remove)
	}
	return g, err
}
