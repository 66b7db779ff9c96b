package etcdrules

import (
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// IsReadyToAddVotingMember answers as etcd's function of that name does. Like
// the other two, it counts started members, and a dead member stays started:
// true does not mean safe. All three are false for the zero Cluster.
func IsReadyToAddVotingMember(c membership.Cluster) bool { return readyToAdd(c.Counts()) }

// IsReadyToRemoveVotingMember answers as etcd's function of that name does.
func IsReadyToRemoveVotingMember(c membership.Cluster, id membership.ID) bool {
	m, _ := c.Member(id)
	return readyToRemove(c.Counts(), m)
}

// IsReadyToPromoteMember answers as etcd's function of that name does from
// 3.4.4 on. Like that, it takes the member's ID and does not look at it.
func IsReadyToPromoteMember(c membership.Cluster, _ membership.ID) bool {
	return c.Counts().Voters > 0 && readyToPromote(c.Counts(), true)
}

func readyToAdd(n membership.Counts) bool {
	return n.Voters == 1 && n.StartedVoters == 1 || enoughStarted(n, 1, 0)
}

func readyToRemove(n membership.Counts, target membership.Member) bool {
	switch {
	case !target.Role.Votes():
		return enoughStarted(n, 0, 0)
	case target.Started:
		return enoughStarted(n, -1, -1)
	}
	return enoughStarted(n, -1, 0)
}

func readyToPromote(n membership.Counts, learnerCounts bool) bool {
	if learnerCounts {
		return enoughStarted(n, 1, 1)
	}
	return enoughStarted(n, 1, 0) // the miscount of 3.4.0 to 3.4.3
}

// enoughStarted reports whether the started voters are a majority, once the
// numbers of voters and of started voters have changed by so much.
func enoughStarted(n membership.Counts, voters, started int) bool {
	return n.StartedVoters+started >= quorum.Majority(n.Voters+voters)
}
