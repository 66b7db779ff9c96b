package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/cmd/raftguard/internal/render"
	"github.com/raftguard/raftguard/etcdrules"
	"github.com/raftguard/raftguard/etcdview"
)

// release returns the rules of the etcd that would decide. The second result is
// nil if no version is known, and has Missing set if its rules are not.
func (o *options) release(seen etcdview.Result, leaderDecides bool) (etcdrules.Policy, *render.Etcd, error) {
	policy := etcdrules.Policy{NoStrictCheck: !o.strict, MaxLearners: o.maxLearners}
	var err error
	if o.flags.Changed("via") {
		if policy.Via, err = existing(seen.Cluster, "via", o.via); err != nil {
			return policy, nil, err
		}
	}

	// During an upgrade the members differ, and the one that decides counts.
	decider, _ := seen.Cluster.Leader()
	if !leaderDecides {
		decider = cmp.Or(policy.Via, decider)
	}
	version := cmp.Or(o.etcdVersion, seen.Versions[decider])
	if version == "" {
		switch all := slices.Compact(slices.Sorted(maps.Values(seen.Versions))); len(all) {
		case 0:
			return policy, nil, nil
		case 1:
			version = all[0]
		default:
			return policy, &render.Etcd{Missing: "the members run " + strings.Join(all, " and ") + "; choose with --etcd-version"}, nil
		}
	}
	if policy.Version, err = etcdrules.ParseVersion(version); err != nil {
		return policy, &render.Etcd{Version: version, Missing: err.Error()}, nil //nolint:nilerr // only seen in the input, so the verdict stands
	}
	return policy, &render.Etcd{Version: policy.Version.String()}, nil
}
