package cli

import (
	"fmt"
	"strings"

	"github.com/raftguard/raftguard/membership"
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
		all = append(all, m.ID)
		if m.Name == word && word != "" {
			id = m.ID
			named = append(named, m.ID.String())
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
		id, err := resolve(c, word)
		if err != nil {
			return nil, err
		}
		ids[i] = id
	}
	return ids, nil
}
