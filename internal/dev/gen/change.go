package gen

import (
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// Request builds a single change from "KIND ID [N]". A newcomer, or a member that
// is updated, gets the Nth member's peer URL, if N is given.
func Request(text string) membership.Change {
	words := strings.Fields(text)
	if words[0] == "update" {
		return membership.Update(Must(membership.ParseID(words[1])), URL(int(Must(membership.ParseID(words[2])))))
	}
	ch := map[string]func(membership.ID) membership.Change{
		"add-voter": membership.AddVoter, "add-learner": membership.AddLearner, "promote": membership.Promote,
		"demote": membership.Demote, "remove": membership.Remove, "transfer-leader": membership.TransferLeader,
	}[words[0]](Must(membership.ParseID(words[1])))
	if len(words) > 2 {
		return ch.WithPeerURLs(URL(int(Must(membership.ParseID(words[2])))))
	}
	return ch
}
