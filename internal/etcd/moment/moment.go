// Package moment concludes a cluster from what was seen of it. It never looks at
// text, and works in two steps:
//
//  1. A [Moment] is one plain [Record] for each member. Package etcdlive fills one
//     in. For pastes, logs and reports, a [Transcript] picks one from all that it
//     was given.
//  2. [Moment.Judge] grades each record by one table, in grade.go.
package moment

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/internal/etcd/known"
	"github.com/raftguard/raftguard/membership"
)

// A Moment is what was seen of a cluster at one time. It holds no conclusion.
type Moment struct {
	ClusterID uint64
	Records   []Record // in ID order

	Removed       []membership.ID
	Alarms        []membership.Alarm
	Cuts          []membership.Cut
	ChangePending bool

	// QuorumShown says that a read went through raft, be it on no known member.
	QuorumShown bool
	// FormerLeader is the leader by a log, or by a list of the v2 API.
	FormerLeader membership.ID
	// Historic says that the members, or who is up, come from a log or a data directory.
	Historic bool

	// Gaps are the reasons why there may be more members.
	Gaps []string
	// Stale is the news, if any, that came later and does not fit the records.
	Stale string

	Notes    []string
	Findings []diagnose.Finding
}

// A Record is what was seen of one member.
type Record struct {
	Member
	Answer  Answer
	Opinion Opinion
	Version string
	Term    uint64           // of the last entry that it applied; zero if not known
	Index   membership.Index // its commit index
	// AskedEarly says that a call may have timed out between its answer and that of
	// a member with a higher index, so that some of its lag is only the wait.
	AskedEarly bool

	Proof Proof
	Took  time.Duration // how long a proof that passed took; zero if not known
	// ProofIsOlder says that the answer came after the proof, and so may undo it.
	ProofIsOlder bool

	// LastTerm and LastIndex are the end of its log, where that cannot have grown since.
	LastTerm   uint64
	LastIndex  membership.Index
	LogDoubt   membership.LogDoubt
	NoDatabase bool
}

// An Opinion is what a member says of the leader. The zero Opinion says nothing.
type Opinion struct {
	HasLeader bool
	Leader    membership.ID // zero if it has none, or if the form does not say which
	NoLeader  bool
}

// Naming returns the opinion of a member that gives its leader's ID, or 0 for none.
func Naming(leader membership.ID) Opinion {
	return Opinion{HasLeader: leader != 0, Leader: leader, NoLeader: leader == 0}
}

// An Answer is how a member responded.
type Answer uint8

// The values of [Answer].
const (
	Unheard  Answer = iota // it was not asked, or the failure says nothing of it
	Answered               // it gave a status
	Garbled                // its status has an error that is not understood
	Alive                  // it gave none, but another of its ports answers, or the leader hears from it
	Logged                 // a log shows that it ran
	Refused                // nothing listens at its address
	NoReply                // etcdctl gave up on it, and does not say whether it was refused
	TimedOut               // nothing at all came back, as across a partition
)

func (a Answer) isStatus() bool  { return a == Answered || a == Garbled }
func (a Answer) isSilence() bool { return a == Refused || a == NoReply || a == TimedOut }

// A Proof is what came of a read through raft at one member. Of two for the same
// member, the later in this list counts.
type Proof uint8

// The values of [Proof].
const (
	NotTried Proof = iota // or it cannot be had, as for want of a permission
	ReadOnly              // it passed with no new entry before it, which shows a quorum and not the member's disk
	Passed
	Failed
)

func (p Proof) showsQuorum() bool { return p == ReadOnly || p == Passed }

// Record returns a member's record, or nil.
func (m *Moment) Record(id membership.ID) *Record {
	i, found := slices.BinarySearchFunc(m.Records, id, func(r Record, id membership.ID) int { return cmp.Compare(r.ID, id) })
	if !found {
		return nil
	}
	return &m.Records[i]
}

// maxNotes keeps a large cluster from burying the answer.
const maxNotes = 12

// Note says which evidence was set aside, and why.
func (m *Moment) Note(format string, args ...any) {
	m.Notes = addOnce(m.Notes, fmt.Sprintf(format, args...))
}

// Gap records a reason why there may be more members.
func (m *Moment) Gap(format string, args ...any) {
	m.Gaps = addOnce(m.Gaps, fmt.Sprintf(format, args...))
}

func addOnce(texts []string, text string) []string {
	if len(texts) >= maxNotes || slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
}

// FindTwoClusters records that the given members, if any are known, belong to
// another cluster.
func (m *Moment) FindTwoClusters(members []membership.ID, format string, args ...any) {
	m.Findings = append(m.Findings, diagnose.Finding{
		Code: diagnose.TwoClusters, Members: members,
		Message: "there are two clusters: " + fmt.Sprintf(format, args...),
		Next:    advice.Say(twoClustersRemedy), Remedy: twoClustersRemedy,
	})
}

const twoClustersRemedy = "if they are meant to be two, give the output of one at a time; otherwise " + known.TwoClustersRemedy

// Versions returns the release of each member that showed one.
func (m *Moment) Versions() map[membership.ID]string {
	versions := map[membership.ID]string{}
	for _, r := range m.Records {
		if r.Version != "" {
			versions[r.ID] = r.Version
		}
	}
	return versions
}

// ClientURLs returns those of each member that has any.
func (m *Moment) ClientURLs() map[membership.ID][]string {
	urls := map[membership.ID][]string{}
	for _, r := range m.Records {
		if len(r.ClientURLs) > 0 {
			urls[r.ID] = slices.Clone(r.ClientURLs)
		}
	}
	return urls
}
