package membership

import (
	"github.com/raftguard/raftguard/internal/standin"
	"github.com/raftguard/raftguard/internal/text"
)

// A Member is one raft member and what was observed of it. The zero Member is
// invalid: it needs an ID and a Role.
type Member struct {
	ID       ID
	Name     string   // need not be unique; it may be a text ID: see [IDOf]
	PeerURLs []string // need not be unique: pastes redact them
	Zone     string   // a failure domain; empty if not known
	Role     Role

	// Started is etcd's word for a member that has joined and published its
	// name. A dead member stays started. [Build] sets it for a member that has a
	// name or is up, unless that is Unstarted.
	Started bool
	// Unstarted says that the member is known never to have joined, so that it is
	// down and holds no data. With neither field set, that is not known. A member
	// that has started stays so: with both set, Started counts.
	Unstarted bool

	// Liveness is what was stated or seen. Up alone means stated up, or proved.
	// The next four fields qualify it, and [Member.Standing] sums them up.
	Liveness Liveness
	// Unconfirmed says that the member is up on its own word, with no proof that
	// went through raft. One whose disk hangs says the same, so no quorum may rest
	// on it. Its word is enough for it to be promoted beside proved voters.
	Unconfirmed bool
	// Stuck says that the member failed a proof or a later call, or passed too slowly.
	// Unless it is down, its liveness is unknown, and [Cluster.AssumeUp] leaves it so.
	Stuck bool
	// Assumed says that [Cluster.AssumeUp] has vouched for the member.
	Assumed bool
	// Planned says that the member has a planned outage, such as a reboot, and may
	// go at any moment. Every verdict holds without it.
	Planned bool
	// Silent says that the member counts as down only because it did not answer in
	// time. One behind a partition looks the same, so a recovery rules that out first.
	Silent bool

	// LogDoubt says why LastTerm and LastIndex prove nothing, if they do not.
	LogDoubt LogDoubt
	// NoDatabase says that the member's log was seen without its database. A
	// recovery cannot start from the log alone.
	NoDatabase bool

	// Sync is a conclusion. Package promote draws it from Index.
	Sync Sync
	// Index is the member's position in the log. The safety rule does not read it.
	// Where the member itself gave it, it is its commit index.
	Index Index

	// LastTerm and LastIndex are those of the last entry in the member's log,
	// committed or not. They tell what a recovery would lose, and are read only
	// if LastIndex is known.
	LastTerm  uint64
	LastIndex Index
}

// Presence returns whether the member runs, on whoever's word. One that never
// started is down, unless it was seen up. A diagnosis counts this.
func (m Member) Presence() Liveness { return presenceOf(&m) }

// Standing returns whether a change may rely on the member: up only if that was
// stated, proved or assumed, and down during a planned outage. A verdict counts this.
func (m Member) Standing() Liveness { return standingOf(&m) }

// presenceOf and standingOf are for the rule, where copying a Member would be
// much of the work.
func presenceOf(m *Member) Liveness {
	switch {
	case m.Unstarted && !m.Started && m.Liveness != Up:
		return Down
	case m.Stuck && m.Liveness == Up:
		return LivenessUnknown
	}
	return m.Liveness
}

func standingOf(m *Member) Liveness {
	if m.Planned {
		return Down
	}
	return proofOf(m)
}

// proofOf is the presence, less what rests on the member's own word.
func proofOf(m *Member) Liveness {
	presence := presenceOf(m)
	if presence == Up && m.Unconfirmed && !m.Assumed {
		return LivenessUnknown
	}
	return presence
}

// settleStarted makes at most one of Started and Unstarted hold.
func (m *Member) settleStarted() {
	if !m.Unstarted && (m.Name != "" || m.Liveness == Up) {
		m.Started = true
	}
	if m.Started {
		m.Unstarted = false
	}
}

// String returns "name (id)", or the ID of a member with no name, or a text ID.
// Control characters are escaped, so the result is safe to print.
func (m Member) String() string {
	// A plan makes up an ID for a member that is yet to be added. Showing that
	// would only mislead.
	madeUp := standin.Is(m.ID)
	switch {
	case madeUp && m.Name != "", isTextOf(m.ID, m.Name):
		return text.Printable(m.Name)
	case madeUp && len(m.PeerURLs) > 0:
		return text.Printable(m.PeerURLs[0])
	case m.Name == "":
		return m.ID.String()
	}
	return text.Printable(m.Name) + " (" + m.ID.String() + ")"
}

// Role says whether a member votes. The zero Role is invalid.
type Role uint8

// The last three roles exist only in a joint configuration, where a Voter
// votes in both halves.
const (
	Voter    Role = iota + 1
	Learner       // receives the log and does not vote
	Incoming      // votes in the new half only; a voter afterwards
	Outgoing      // votes in the old half only; gone afterwards
	Demoting      // votes in the old half only; a learner afterwards
)

// Votes reports whether the role votes now, in either half.
func (r Role) Votes() bool { return r.inNewHalf() || r.leaving() }

func (r Role) inNewHalf() bool { return r == Voter || r == Incoming }
func (r Role) inOldHalf() bool { return r == Voter || r.leaving() }
func (r Role) leaving() bool   { return r == Outgoing || r == Demoting }

// String returns the role's name in a snapshot.
func (r Role) String() string {
	return nameOf(r, "invalid", "voter", "learner", "incoming", "outgoing", "demoting")
}

// Liveness says whether a member takes part in raft now. A process that runs
// but is frozen or cut off is Down. The zero value is [LivenessUnknown].
type Liveness uint8

// The values of [Liveness].
const (
	LivenessUnknown Liveness = iota
	Up
	Down
)

// String returns "unknown", "up" or "down".
func (l Liveness) String() string { return nameOf(l, "unknown", "up", "down") }

// Sync says whether a member's log is close to the leader's. The zero value is
// [SyncUnknown].
type Sync uint8

// The values of [Sync].
const (
	SyncUnknown Sync = iota
	CaughtUp
	Lagging
)

// String returns "unknown", "caught-up" or "lagging".
func (s Sync) String() string { return nameOf(s, "unknown", "caught-up", "lagging") }

// A LogDoubt is a reason not to rely on the report of where a member's log ends.
// With the zero value, [LogCurrent], the report is taken as true.
type LogDoubt uint8

// The values of [LogDoubt].
const (
	LogCurrent  LogDoubt = iota
	LogUndated           // it is not known to be from after the last write
	LogDisputed          // the reports are not of one history, as after a forcing
	LogOutdated          // the log may have grown since
)

// String returns "current", "undated", "disputed" or "outdated".
func (d LogDoubt) String() string { return nameOf(d, "current", "undated", "disputed", "outdated") }

// An Alarm is raised on a whole etcd cluster because of one member.
// The zero Alarm is invalid: it needs a Type.
type Alarm struct {
	// Member raised the alarm, and may since have been removed. It is zero if
	// not known.
	Member ID
	Type   AlarmType
}

// AlarmType is etcd's name for an alarm, in capitals. Types that a later etcd
// adds are valid; the zero value is not.
type AlarmType string

// The alarms of etcd 3.4 to 3.7.
const (
	NoSpace AlarmType = "NOSPACE"
	Corrupt AlarmType = "CORRUPT"
)
