package moment

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/raftguard/raftguard/internal/etcd/cause"
	"github.com/raftguard/raftguard/membership"
)

// A logView is what one member's log shows as of its last line.
type logView struct {
	source  string
	writer  membership.ID
	name    string
	version string
	cluster uint64

	direction     direction
	last          instant
	startedAt     instant // its process
	bornAt        instant // its data directory, if the log shows that
	stopped       bool
	hasCutLines   bool
	hasOlderLines bool
	removed       bool

	// logTerm is the last term in which its log is known to have grown. Unlike
	// raft's term, it does not rise while the member campaigns alone.
	logTerm uint64
	end     *logEnd // nil unless its log has not grown since

	leader     membership.ID
	leaderless bool
	leaderAt   instant // when either of those was last shown
	electedAt  instant // when it last had a leader

	members        logMembers
	peers          map[membership.ID]*peerView
	alarms         map[membership.Alarm]bool
	outOfSpaceAt   instant
	otherClusterAt instant
}

// A peerView is what a writer last saw of another member.
type peerView struct {
	state   peerState
	address string // the last at which it could not be reached
	at      instant
	end     *logEnd
	endAt   instant
}

type peerState uint8

const (
	peerUnseen peerState = iota
	peerAlive
	peerInactive // the link broke, for a reason that says nothing
	peerRefuses
	peerSilent
	peerRejects // it runs, and TLS fails
	peerInOtherCluster
)

func newLogView(key viewKey) *logView {
	return &logView{
		source: key.source, writer: key.writer, members: newLogMembers(),
		peers: map[membership.ID]*peerView{}, alarms: map[membership.Alarm]bool{},
	}
}

func (v *logView) size() int { return max(len(v.peers), len(v.alarms), v.members.size()) }

func (v *logView) add(e *LogEvent, now instant) {
	v.direction.add(e)
	if v.last.time.Sub(now.time) > jitter && !now.time.IsZero() {
		v.hasOlderLines = true // an older part of the same log
		return
	}
	v.last = now
	v.members.add(e, v.writer, now)

	switch e.Kind {
	case StartedAfresh, Restarted:
		v.start(e, now)
	case LoadedLog:
		v.setEnd(e.Own)
		v.end.commit = membership.IndexAt(e.Commit)
	case Introduced, Published, PublishFailed:
		v.leaderless = v.leaderless && e.Kind != Published
		v.name = cmp.Or(e.Member.Name, v.name)
		v.version = cmp.Or(e.Version, v.version)
	case Stopped:
		v.stopped = true
	case WasRemoved:
		v.removed = true
	case Campaigned, LostLeader:
		v.setLeader(0, now)
	case AskedForVote:
		v.setLeader(0, now)
		v.setEnd(e.Own)
	case GotVote:
		v.see(e.Peer, peerAlive, now)
	case WasAskedToVote:
		v.takeVoteRequest(e, now)
	case FoundLeader:
		v.setLeader(e.Peer, now)
		v.logTerm = max(v.logTerm, e.Term)
		v.see(e.Peer, peerAlive, now)
	case PeerActive:
		v.see(e.Peer, peerAlive, now)
	case PeerFailed, ProbeFailed:
		v.takeFailure(e, now)
	case OtherCluster:
		v.otherClusterAt = now
		v.see(e.Peer, peerInOtherCluster, now)
	case AlarmRaised:
		v.alarms[e.Alarm] = true
	case OutOfSpace:
		v.outOfSpaceAt = now
	case AlarmDisarmed:
		v.outOfSpaceAt = instant{}
		maps.DeleteFunc(v.alarms, func(a membership.Alarm, _ bool) bool {
			return a.Type == e.Alarm.Type && (e.Alarm.Member == 0 || a.Member == e.Alarm.Member)
		})
	case RequestGarbled, ConfigurationGarbled:
		v.hasCutLines = true
	case Configured, MemberAdded, MemberStored, MemberRemoved:
		// These are about the member list alone.
	case NamedWriter: // it never gets here
	}
}

// start forgets what the last process saw: its peers may have died meanwhile.
func (v *logView) start(e *LogEvent, now instant) {
	v.cluster = e.Cluster
	v.startedAt = now
	v.stopped = false
	v.end = nil
	v.otherClusterAt = instant{}
	v.setLeader(0, now)
	clear(v.peers)
	if e.Kind == StartedAfresh {
		v.bornAt = now
		v.removed = false
		v.logTerm = 0
		clear(v.alarms)
	}
}

func (v *logView) setLeader(leader membership.ID, now instant) {
	if v.leader != 0 || leader != 0 {
		v.electedAt = now
		v.end = nil
	}
	v.leader = leader
	v.leaderless = leader == 0
	v.leaderAt = now
}

func (v *logView) setEnd(p LogPosition) {
	if v.end == nil || v.end.term != p.Term || v.end.index != p.Index {
		v.end = &logEnd{term: p.Term, index: p.Index}
	}
	v.logTerm = max(v.logTerm, p.Term)
}

func (v *logView) takeVoteRequest(e *LogEvent, now instant) {
	v.see(e.Peer, peerAlive, now)
	if v.leader != 0 {
		return // the logs are growing
	}
	v.setEnd(e.Own)
	if peer := v.peers[e.Peer]; peer != nil {
		peer.end = &logEnd{term: e.Theirs.Term, index: e.Theirs.Index}
		peer.endAt = now
	}
}

func (v *logView) see(id membership.ID, state peerState, now instant) {
	if id == 0 || id == v.writer {
		return
	}
	if v.peers[id] == nil {
		v.peers[id] = &peerView{}
	}
	v.peers[id].state = state
	v.peers[id].at = now
}

// proberLag is how long the prober may repeat an error after the peer is back:
// it asks every 30 s, and reports what it last found every 5 s.
const proberLag = 40 * time.Second

func (v *logView) takeFailure(e *LogEvent, now instant) {
	var known peerView
	if peer := v.peers[e.Peer]; peer != nil {
		known = *peer
	}
	// A peer that dies again breaks its link, which has a line of its own.
	if e.Kind == ProbeFailed && known.state == peerAlive && now.time.Sub(known.at.time) < proberLag {
		return
	}
	switch {
	case e.Cause == cause.Refused:
		v.see(e.Peer, peerRefuses, now)
	case e.Cause == cause.Silent:
		v.see(e.Peer, peerSilent, now)
	case e.Cause == cause.Certificate:
		v.see(e.Peer, peerRejects, now)
	case known.state == peerAlive, known.state == peerUnseen, e.Kind == ProbeFailed && known.state != peerInOtherCluster:
		// A stream that ends late does not take back a refusal that explains it.
		v.see(e.Peer, peerInactive, now)
	}
	if peer := v.peers[e.Peer]; peer != nil && e.Address != "" && e.Address != peer.address {
		peer.address = strings.Clone(e.Address)
	}
}
