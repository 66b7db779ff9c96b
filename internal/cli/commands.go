package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/render"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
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

func (o *options) answer(ctx context.Context, src source) answer {
	seen, err := src(ctx)
	if err == nil {
		seen.Cluster, err = o.whatIf(seen.Cluster)
	}
	if err != nil {
		return answer{err: err}
	}
	a := answer{cluster: seen.Cluster, notes: seen.Notes}
	switch o.command {
	case "check":
		a.err = o.check(seen, &a)
	case "plan":
		a.err = o.plan(seen, &a)
	case "status":
		a.err = status(&a)
	default:
		a.result = render.Snapshot{Cluster: a.cluster}
	}
	return a
}

func status(a *answer) error {
	report, err := diagnose.Examine(a.cluster)
	a.result = render.Status{Cluster: a.cluster, Report: report}
	switch held := a.cluster.Quorum().Status(); {
	case held == quorum.Lost || a.cluster.State().NoLeader:
		a.code = exitNo
	case held == quorum.Uncertain:
		a.code = exitUndecided
	}
	return err
}

func (o *options) check(seen etcdview.Result, a *answer) error {
	ch, err := o.changeOn(a.cluster)
	if err != nil {
		return err
	}
	result := render.Check{Change: ch, Verdict: membership.Check(a.cluster, ch)}
	policy, etcd, err := o.release(seen, ch.Kind() == membership.KindPromote)
	if err != nil {
		return err
	}
	if result.Etcd = etcd; etcd != nil && etcd.Missing == "" {
		if result.Verdict.Reason() == membership.ErrInvalid {
			etcd.Missing = "the change is invalid"
		} else if etcd.Prediction, err = policy.Predict(a.cluster, ch); err != nil {
			return err
		}
		etcd.AcceptsIfInSync = acceptsIfInSync(policy, a.cluster, ch)
		etcd.Meaning, _ = policy.Explain(a.cluster, string(etcd.Prediction.Message))
	}
	a.result, a.code = result, exitCodes[result.Verdict.Outcome()]
	return nil
}

func (o *options) plan(seen etcdview.Result, a *answer) error {
	goal, err := o.goalOn(a.cluster)
	if err != nil {
		return err
	}
	options := plan.Options{Joint: o.joint}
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
