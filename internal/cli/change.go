package cli

import (
	"slices"
	"strings"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

// A request is one verb of a CHANGE, with members that are still words.
type request struct {
	verb string
	args []string
}

func (r request) adds() bool { return strings.HasPrefix(r.verb, "add-") }

// verbs are those that take one argument.
var verbs = map[string]func(membership.ID) membership.Change{
	"add-voter": membership.AddVoter, "add-learner": membership.AddLearner,
	"promote": membership.Promote, "demote": membership.Demote, "remove": membership.Remove,
	"transfer-leader": membership.TransferLeader,
}

func parseChange(words []string) ([]request, error) {
	switch {
	case len(words) == 0:
		return nil, usage("check needs a change, such as: check promote MEMBER")
	case words[0] == "stop" && len(words) > 1, words[0] == "leave-joint" && len(words) == 1, words[0] == "transfer-leader" && len(words) == 2:
		return []request{{words[0], words[1:]}}, nil
	}
	var requests []request
	for pair := range slices.Chunk(words, 2) {
		switch verb := pair[0]; {
		case len(words) > 1 && (verb == "stop" || verb == "leave-joint" || verb == "transfer-leader"):
			return nil, usage("%s cannot be combined with anything else", verb)
		case verbs[verb] == nil && verb != "stop":
			return nil, usage("word %d of the change must be add-voter, add-learner, promote, demote, remove, stop, transfer-leader or leave-joint", 2*len(requests)+1)
		case len(pair) < 2:
			return nil, usage("%s needs a member", verb)
		}
		requests = append(requests, request{pair[0], pair[1:]})
	}
	return requests, nil
}

// changeOn returns the command line's change, as it applies to c.
func (o *options) changeOn(c membership.Cluster) (membership.Change, error) {
	switch first := o.change[0]; first.verb {
	case "leave-joint":
		return membership.LeaveJoint(), nil
	case "stop":
		ids, err := resolveAll(c, first.args)
		return membership.Stop(ids...), err
	}
	var parts []membership.Change
	// etcd picks a newcomer's ID, so any unused one will do.
	removed, fresh := c.State().Removed, ^membership.ID(0)
	for _, r := range o.change {
		if !r.adds() {
			id, err := resolve(c, r.args[0])
			if err != nil {
				return membership.Change{}, err
			}
			parts = append(parts, verbs[r.verb](id))
			continue
		}
		n, err := o.newcomer(r.args[0])
		if err != nil {
			return membership.Change{}, err
		}
		for taken := true; taken; {
			fresh--
			_, taken = c.Member(fresh)
			taken = taken || slices.Contains(removed, fresh)
		}
		parts = append(parts, verbs[r.verb](fresh).WithName(n.Name).WithPeerURLs(n.PeerURLs...).WithZone(n.Zone))
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return membership.Joint(parts...), nil
}

// newcomer reads NAME[=URL[,URL]...].
func (o *options) newcomer(arg string) (plan.Newcomer, error) {
	name, urls, hasURLs := strings.Cut(arg, "=")
	n := plan.Newcomer{Name: name}
	if hasURLs {
		n.PeerURLs = strings.Split(urls, ",")
	}
	if name == "" || strings.Contains(name, "://") || slices.Contains(n.PeerURLs, "") {
		return n, usage("a new member is given as NAME or NAME=URL")
	}
	for _, pair := range o.zones {
		if zone, ok := strings.CutPrefix(pair, name+"="); ok {
			n.Zone = zone
		}
	}
	return n, nil
}
