package etcdrules

import (
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/promote"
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

// A Peer is a member as an etcd leader knows it: the fields of etcd's Member,
// and of raft's Progress for it. The zero Peer is invalid: it needs an ID.
type Peer struct {
	ID        membership.ID
	Name      string
	PeerURLs  []string
	IsLearner bool

	Match        uint64
	RecentActive bool
}

// FromLeader returns the cluster as an etcd leader sees it, ready for
// [membership.Check]. Sync follows the default [promote.Criteria].
//
// A peer is up if it has answered within this election timeout, which a frozen
// one has not. Otherwise its liveness is unknown, since raft has perhaps only
// just cleared RecentActive: ask again after a heartbeat, and treat a verdict
// that stays undecided as a refusal.
//
// Only the leader has progress. If the leader's own Match is 0, as it is in a
// follower's status, the error is [ErrNotLeader].
func FromLeader(leader membership.ID, peers []Peer) (membership.Cluster, error) {
	if leader == 0 {
		return membership.Cluster{}, ErrNoLeader
	}
	s := membership.State{Leader: leader, Members: make([]membership.Member, len(peers))}
	for i, p := range peers {
		m := membership.Member{ID: p.ID, Name: p.Name, PeerURLs: p.PeerURLs, Role: membership.Voter, Started: p.Name != ""}
		if p.IsLearner {
			m.Role = membership.Learner
		}
		// Match is 0 until the peer has answered, and a new peer starts out RecentActive.
		if p.Match > 0 {
			m.Index = membership.IndexAt(p.Match)
		} else if p.ID == leader {
			return membership.Cluster{}, ErrNotLeader
		}
		if p.ID == leader || p.RecentActive && p.Match > 0 {
			m.Liveness = membership.Up
		}
		s.Members[i] = m
	}
	c, err := membership.Build(s)
	if err != nil {
		return membership.Cluster{}, err
	}
	return promote.Criteria{}.Derive(c)
}
