package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/promote"
)

// resolve returns the ID that a word stands for: a member's ID, else a member's
// name, else any well-formed ID, which is left for the rule to refuse.
func resolve(c membership.Cluster, word string) (membership.ID, error) {
	id, notID := membership.ParseID(word)
	if _, found := c.Member(id); found {
		return id, nil
	}
	var all []membership.ID
	var named []string
	for _, m := range c.Members() {
		if all = append(all, m.ID); m.Name == word && word != "" {
			id, named = m.ID, append(named, m.ID.String())
		}
	}
	switch {
	case len(named) > 1:
		return 0, fmt.Errorf("%d members are named %q; give one of their IDs: %s", len(named), word, strings.Join(named, ", "))
	case len(named) == 0 && notID != nil:
		return 0, fmt.Errorf("%q is no member's name, and %w; the members are %s", word, notID, c.Describe(all...))
	}
	return id, nil
}

// existing is resolve for the flags, which must name a member.
func existing(c membership.Cluster, flag, word string) (membership.ID, error) {
	id, err := resolve(c, strings.TrimSpace(word))
	if _, found := c.Member(id); err == nil && !found {
		err = fmt.Errorf("no member has the ID or the name %q", word)
	}
	if err != nil {
		return 0, fmt.Errorf("--%s: %w", flag, err)
	}
	return id, nil
}

func resolveAll(c membership.Cluster, words []string) ([]membership.ID, error) {
	ids := make([]membership.ID, len(words))
	for i, word := range words {
		var err error
		if ids[i], err = resolve(c, word); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// whatIf applies --up, --down, --zone and --assume-up.
func (o *options) whatIf(c membership.Cluster) (membership.Cluster, error) {
	s := c.State()
	edit := func(flag, word string) (*membership.Member, error) {
		id, err := existing(c, flag, word)
		if err != nil {
			return nil, err
		}
		return &s.Members[slices.IndexFunc(s.Members, func(m membership.Member) bool { return m.ID == id })], nil
	}
	stated := map[membership.ID]membership.Liveness{}
	for i, word := range slices.Concat(o.up, o.down) {
		liveness := membership.Up
		if i >= len(o.up) {
			liveness = membership.Down
		}
		m, err := edit(liveness.String(), word)
		if err != nil {
			return c, err
		}
		if earlier, ok := stated[m.ID]; ok && earlier != liveness {
			return c, fmt.Errorf("%v is given as both --up and --down", *m)
		}
		m.Liveness, stated[m.ID] = liveness, liveness
	}
	for _, pair := range o.zones {
		word, zone, _ := strings.Cut(pair, "=")
		if zone == "" {
			return c, usage("--zone takes MEMBER=ZONE")
		}
		if o.adds(word) && !slices.ContainsFunc(s.Members, func(m membership.Member) bool { return m.Name == word }) {
			continue
		}
		if o.adds(word) && o.command == "check" {
			continue // the newcomer's, though a member has its name
		}
		m, err := edit("zone", word)
		if err != nil {
			return c, err
		}
		m.Zone = zone
	}

	c, err := membership.Build(s)
	if err == nil {
		c, err = promote.Criteria{}.Derive(c)
	}
	if o.assumeUp {
		c = c.AssumeUp()
	}
	return c, err
}

// adds reports whether the command line adds a member of that name.
func (o *options) adds(name string) bool {
	args := slices.Clone(o.add)
	for _, r := range o.change {
		if r.adds() {
			args = append(args, r.args...)
		}
	}
	return slices.ContainsFunc(args, func(arg string) bool { return arg == name || strings.HasPrefix(arg, name+"=") })
}
