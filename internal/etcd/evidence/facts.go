// Package evidence holds typed facts about an etcd cluster, and the rules that
// weigh them. It never looks at text: package forms reads pastes and logs into
// these facts, and package etcdlive gathers them from a running cluster.
//
// Add facts to a [Set] in the order in which they came, then call [Set.Weigh].
package evidence

import (
	"strconv"

	"github.com/raftguard/raftguard/membership"
)

// A Place is where a fact was read. The zero Place is that of a fact that a
// program handed in.
type Place struct {
	Source string
	Line   int
}

func (p Place) String() string {
	switch {
	case p == Place{}:
		return "a response"
	case p.Line == 0:
		return p.Source
	case p.Source == "":
		return "line " + strconv.Itoa(p.Line)
	}
	return p.Source + ", line " + strconv.Itoa(p.Line)
}

// A Member is one row of a member list.
type Member struct {
	ID         membership.ID
	Name       string
	Started    bool
	PeerURLs   []string
	ClientURLs []string
	Role       membership.Role // zero if the form does not show learners
}

// RoleOf turns etcd's learner flag into a role.
func RoleOf(isLearner bool) membership.Role {
	if isLearner {
		return membership.Learner
	}
	return membership.Voter
}

// A List is one answer to "member list". Only Members is required.
type List struct {
	At      Place
	Members []Member
	Cluster uint64
	From    membership.ID // the member that answered
	Term    uint64        // its raft term
	Leader  membership.ID // the v2 API says who leads, which is no sign of life

	CutOff bool // its end is missing
	Hex    bool // it is --hex JSON, which may have dropped the learner flag
}

// A Status is what a member said of itself. Only ID is required.
type Status struct {
	At       Place
	Endpoint string // where it answered
	ID       membership.ID
	Cluster  uint64
	Version  string
	Role     membership.Role  // zero if not shown
	Term     uint64           // of the last entry that it applied
	Index    membership.Index // its commit index

	// If none of these three is set, the form does not show whether it has a leader.
	Leader    membership.ID
	HasLeader bool // it has one, and the form does not say which
	NoLeader  bool

	// UnknownError says that it reports an error that is not understood.
	UnknownError bool
}

// A Cause is why a call got no answer.
type Cause uint8

// The values of [Cause].
const (
	// Unexplained says nothing of the member: a login, a certificate, or an
	// error that is not known.
	Unexplained Cause = iota
	// Refused says that the host is there, and nothing listens.
	Refused
	// Silent is a time-out, or no route to the host.
	Silent
)

// A Failure is a status call that got no answer. It names the member by its ID,
// or else by a client URL, or by a host with no port.
type Failure struct {
	At       Place
	Endpoint string
	ID       membership.ID
	Cause    Cause
}

// An Outcome is how an attempt at a proof ended.
type Outcome uint8

// The values of [Outcome].
const (
	// NotTried is an attempt that says nothing, such as one that was not let in.
	NotTried Outcome = iota
	// Passed is a read through raft that began after a new entry committed.
	Passed
	// PassedWeakly is a read through raft with no such entry before it. It shows
	// that there is a quorum, and not that the member takes entries.
	PassedWeakly
	// Failed is a read that did not come back.
	Failed
	// FailedUnlessLearner is a failed "endpoint health", which no learner passes.
	FailedUnlessLearner
	// RefusedAsLearner is the same, where the member gave that as its reason.
	RefusedAsLearner
	// NotListening is a connection that was refused.
	NotListening
)

// A Proof is an attempt to get something through raft, to one member and back.
// It names the member as a [Failure] does.
type Proof struct {
	At       Place
	Endpoint string
	ID       membership.ID
	Outcome  Outcome
}

// A Mention is bad news about an address or a member, outside the output of any
// call that is understood. One of Address and ID is set.
type Mention struct {
	At      Place
	Address string // host:port
	ID      membership.ID

	order int
}

// A Running member answers on its peer or metrics port. A voter that restarted
// without quorum does, while its client port hangs.
type Running struct {
	ID      membership.ID
	Index   membership.Index // how far it has applied, if known
	Version string
}

// A Change is etcdctl's report of a change that it made.
type Change struct {
	At     Place
	ID     membership.ID
	Action Action
}

// An Action is what a [Change] did.
type Action uint8

// The values of [Action].
const (
	Added Action = iota + 1 // as a voter, or up to etcdctl 3.5 perhaps as a learner
	AddedAsLearner
	Promoted
	Removed
)
