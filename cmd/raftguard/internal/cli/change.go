package cli

import (
	"slices"
	"strings"

	"github.com/raftguard/raftguard/internal/peerurl"
	"github.com/raftguard/raftguard/internal/standin"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

// A request is one verb of a CHANGE, with members that are still words.
type request struct {
	verb string
	args []string
}

func (r request) adds() bool { return r.verb == "add-voter" || r.verb == "add-learner" }

// jointVerbs are those that can be combined into one joint change.
var jointVerbs = map[string]func(membership.ID) membership.Change{
	"add-voter": membership.AddVoter, "add-learner": membership.AddLearner,
	"promote": membership.Promote, "demote": membership.Demote, "remove": membership.Remove,
}

// loneVerbs are the others.
var loneVerbs = []string{"stop", "transfer-leader", "update", "leave-joint"}

func parseChange(words []string) ([]request, error) {
	if len(words) == 0 {
		return nil, usage("check needs a change, such as: check promote MEMBER")
	}
	if slices.Contains(loneVerbs, words[0]) {
		r := request{verb: words[0], args: words[1:]}
		return []request{r}, r.checkLone()
	}
	var requests []request
	for pair := range slices.Chunk(words, 2) {
		verb := pair[0]
		switch {
		case slices.Contains(loneVerbs, verb):
			return nil, usage("%s cannot be combined with anything else", verb)
		case jointVerbs[verb] == nil:
			// The word itself is not repeated: it may be a mistyped login.
			return nil, usage("word %d of the change must be add-voter, add-learner, promote, demote, remove, update, stop, transfer-leader or leave-joint", 2*len(requests)+1)
		case len(pair) < 2:
			return nil, usage("%s needs a member", verb)
		}
		requests = append(requests, request{verb: verb, args: pair[1:]})
	}
	return requests, nil
}

// checkLone checks how many arguments a lone verb has.
func (r request) checkLone() error {
	wanted := 1
	if r.verb == "leave-joint" {
		wanted = 0
	}
	switch {
	case len(r.args) < wanted:
		return usage("%s needs a member", r.verb)
	case len(r.args) > wanted && r.verb != "stop":
		return usage("%s cannot be combined with anything else", r.verb)
	}
	return nil
}

// changeOn returns the command line's change, as it applies to c.
func (o *options) changeOn(c membership.Cluster) (membership.Change, error) {
	first := o.change[0]
	switch first.verb {
	case "leave-joint":
		return membership.LeaveJoint(), nil
	case "stop":
		ids, err := resolveAll(c, first.args)
		return membership.Stop(ids...), err
	case "transfer-leader":
		id, err := resolve(c, first.args[0])
		return membership.TransferLeader(id), err
	case "update":
		id, urls, err := resolveUpdate(c, first.args[0])
		return membership.Update(id, urls...), err
	}

	var parts []membership.Change
	for _, r := range o.change {
		part, err := o.partOn(c, r, parts)
		if err != nil {
			return membership.Change{}, err
		}
		parts = append(parts, part)
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return membership.Joint(parts...), nil
}

// partOn returns the change for one of the jointVerbs.
func (o *options) partOn(c membership.Cluster, r request, earlier []membership.Change) (membership.Change, error) {
	if !r.adds() {
		id, err := resolve(c, r.args[0])
		return jointVerbs[r.verb](id), err
	}
	n, err := o.newcomer(r.args[0])
	s := c.State()
	id := standin.Next(func(id membership.ID) bool {
		inChange := slices.ContainsFunc(earlier, func(part membership.Change) bool { return part.ID() == id })
		return inChange || s.Member(id) != nil || slices.Contains(s.Removed, id)
	})
	return jointVerbs[r.verb](id).WithName(n.Name).WithPeerURLs(n.PeerURLs...).WithZone(n.Zone), err
}

// resolveUpdate reads MEMBER=URL[,URL]...
func resolveUpdate(c membership.Cluster, arg string) (membership.ID, []string, error) {
	word, list, _ := strings.Cut(arg, "=")
	urls := strings.Split(list, ",")
	if word == "" || slices.Contains(urls, "") {
		return 0, nil, usage("an update is given as MEMBER=URL")
	}
	// etcd's server does not check these, and its members panic when they apply one.
	if slices.ContainsFunc(urls, peerurl.Malformed) {
		return 0, nil, usage("a peer URL is of the form https://host:port, with no path")
	}
	id, err := resolve(c, word)
	return id, urls, err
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
