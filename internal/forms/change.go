package forms

import (
	"regexp"
	"strings"

	"github.com/raftguard/raftguard/internal/evidence"
)

// changeForm is what "member add", "promote" and "remove" print.
type changeForm struct{}

var changePattern = regexp.MustCompile(`Member +([0-9a-f]{1,16}) (added as learner|added|promoted|removed) (?:to|in|from) cluster +[0-9a-f]{1,16}\b`)

var actions = map[string]evidence.Action{
	"added": evidence.Added, "added as learner": evidence.AddedAsLearner, "promoted": evidence.Promoted, "removed": evidence.Removed,
}

func (f *changeForm) read(s *scanner, line string) bool {
	if !strings.Contains(line, "Member ") {
		return false
	}
	parts := changePattern.FindStringSubmatch(line)
	if parts == nil {
		return false
	}
	s.begin(f)
	id, _ := parseHex(parts[1])
	s.facts.AddChange(evidence.Change{At: s.at, ID: id, Action: actions[parts[2]]})
	return true
}

func (*changeForm) end(*scanner) {}
