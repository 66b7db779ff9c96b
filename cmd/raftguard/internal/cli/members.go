package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/membership"
)

// resolve returns the ID that a word stands for: a member's ID, else a member's
// name, else any well-formed ID, which is left for the rule to refuse.
func resolve(c membership.Cluster, word string) (membership.ID, error) {
	id, notID := membership.ParseID(word)
	if _, found := c.Member(id); found {
		return id, nil
	}
	hasExactName := slices.ContainsFunc(c.Members(), func(m membership.Member) bool { return m.Name == word })
	var all []membership.ID
	var named []string
	for _, m := range c.Members() {
		all = append(all, m.ID)
		if isNamed(m, word) && (m.Name == word || !hasExactName) {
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

// isNamed reports whether a word is a member's name or, on k3s and RKE2, its node's.
func isNamed(m membership.Member, word string) bool {
	return word != "" && (m.Name == word || advice.NodeOf(m.Name) == word)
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

func allExisting(c membership.Cluster, flag string, words []string) ([]membership.ID, error) {
	var ids []membership.ID
	for _, word := range words {
		id, err := existing(c, flag, word)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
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
