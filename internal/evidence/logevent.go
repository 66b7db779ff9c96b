package evidence

import (
	"time"

	"github.com/raftguard/raftguard/membership"
)

// A LogEvent is one line of a server's log.
type LogEvent struct {
	At Place
	// Stream tells apart the logs that are mixed in one source, as Compose mixes
	// them. Lines with the same Stream are taken to have the same writer.
	Stream string
	Time   time.Time     // zero if the line has none
	Writer membership.ID // zero if the line does not say
	Kind   LogKind

	// Which of the rest are set depends on the kind.
	Peer     membership.ID
	Cluster  uint64
	Term     uint64
	Commit   uint64
	Own      LogPosition // the end of the writer's log
	Theirs   LogPosition // the end of Peer's
	Voters   []membership.ID
	Learners []membership.ID
	Member   Member
	Version  string
	Cause    Cause
	Alarm    membership.Alarm
}

// A LogPosition is the term and the index of a log's last entry.
type LogPosition struct{ Term, Index uint64 }

// A LogKind is what a log line says.
type LogKind uint8

// The values of [LogKind], with the fields that each sets.
const (
	Wrote LogKind = iota + 1 // nothing more than that the writer runs

	// Of the writer's process.
	StartedAfresh // with no data: Cluster
	Restarted     // with its data: Cluster
	LoadedLog     // Term, Commit, Own
	Introduced    // Member.Name or Version
	Replayed      // it has applied the entries that it had at its start
	Stopped
	WasRemoved

	// Of the members.
	Configured    // Voters, Learners
	MemberAdded   // Member
	MemberStored  // read from the database at the start: Member
	MemberRemoved // Peer

	// Of elections.
	Campaigned     // Term
	AskedForVote   // Peer, Term, Own
	RequestGarbled // a request whose line is cut short
	GotVote        // for or against: Peer, Term
	WasAskedToVote // Peer, Term, Own, Theirs
	FoundLeader    // Peer, Term
	LostLeader

	// Of links.
	PeerActive   // Peer
	PeerFailed   // Peer, Cause
	ProbeFailed  // Peer, Cause; the prober repeats old news
	OtherCluster // Peer, if the line names it

	AlarmRaised   // Alarm
	AlarmDisarmed // Alarm
)
