package moment

import (
	"net"
	"slices"
	"strings"
	"time"

	"github.com/raftguard/raftguard/internal/etcd/known"
	"github.com/raftguard/raftguard/internal/peerurl"
	"github.com/raftguard/raftguard/internal/text"
	"github.com/raftguard/raftguard/membership"
)

// This file writes what the logs say into the moment.

// takeLog takes the members from the logs.
func (p *picking) takeLog() {
	p.Historic = true
	for id, role := range p.log.members {
		// Nothing in a log shows that a member has never started.
		p.rows[id] = Member{ID: id, Role: role, Started: true}
		if role == 0 {
			p.Gap("the log does not show which members are learners")
		}
	}
	for _, id := range p.log.removed {
		if id != 0 {
			p.Removed = append(p.Removed, id)
		}
	}
	if !p.log.whole {
		p.Gap("the log may end during a start, or has neither a configuration line nor a whole round of vote requests")
	}
}

// addLogDetails adds names and URLs, and says whose view the logs are.
func (p *picking) addLogDetails() {
	p.Removed = slices.DeleteFunc(p.Removed, func(id membership.ID) bool { return p.rows[id].ID == id })
	var writers []string
	for _, v := range slices.Backward(p.log.views) {
		p.addDetails(Member{ID: v.writer, Name: v.name})
		for _, id := range sortedIDs(v.members.details) {
			p.addDetails(v.members.details[id])
		}
	}
	for _, v := range p.log.views {
		if v.hasCutLines {
			p.Note("some lines of the log are cut short, and are set aside; save it to a file, or use journalctl --no-pager")
		}
		if v.hasOlderLines {
			p.Note("some lines of the log are dated before those above them, and are set aside; give it oldest first")
		}
		if v.writer != 0 && p.log.ownView(v.writer) == v && len(writers) < maxNotes {
			writers = append(writers, p.name(v.writer)+asOf(v.last.time))
		}
	}
	switch {
	case len(writers) > 0:
		p.Note("the log gives the view of %s", strings.Join(writers, ", and of "))
	case len(p.log.views) > 0:
		p.Note("no line of the log says which member wrote it")
	}
	p.noteUnreachable()
}

// noteUnreachable gives the addresses that the logs could not reach, where a
// member's URL is not known. That is all that a few lines may show.
func (p *picking) noteUnreachable() {
	var peers []string
	for _, id := range sortedIDs(p.log.latest) {
		word := p.log.latest[id]
		how := map[peerState]string{peerRefuses: "refuses connections", peerSilent: "cannot be reached"}[word.state]
		if how != "" && word.address != "" && len(p.rows[id].PeerURLs) == 0 {
			peers = append(peers, p.name(id)+" "+how+" at "+text.Printable(word.address))
		}
	}
	if len(peers) > 0 {
		p.Note("in the log, %s", text.List(peers[:min(len(peers), maxNotes)]))
	}
}

func asOf(t time.Time) string {
	if t.IsZero() {
		return " as of its last line"
	}
	// The zone is left out, because the text form of the log has none.
	return " as of " + t.Format(time.DateTime)
}

// logHasOtherMembers reports whether the log has a removal, an addition or a
// configuration that the list does not show.
func (p *picking) logHasOtherMembers() bool {
	if !p.isLed() {
		// Nothing can be allowed then, and a stray line should not hide an outage.
		return p.log.whole && p.logHasOtherVoters()
	}
	isListed := func(id membership.ID) bool { return p.rows[id].ID == id && id != 0 }
	isNew := func(id membership.ID) bool {
		return !isListed(id) && !slices.Contains(p.log.removed, id) && p.transcript.changes[id].Action != Removed
	}
	return slices.ContainsFunc(p.log.removed, isListed) || slices.ContainsFunc(p.log.added, isNew) ||
		p.log.hasConfiguration && p.logHasOtherVoters()
}

func (p *picking) logHasOtherVoters() bool {
	for id, row := range p.rows {
		if row.Role != membership.Learner && p.log.members[id] != membership.Voter {
			return true
		}
	}
	for id, role := range p.log.members {
		row, listed := p.rows[id]
		if role == membership.Voter && (!listed || row.Role == membership.Learner) {
			return true
		}
	}
	return false
}

// creditLogs adds the logs' word on each member. Beside answers that show a leader,
// a log can only make the moment stale: its good news replaces no answer, and a log
// of warnings alone has the outage and not the recovery from it.
func (p *picking) creditLogs() {
	if p.list != nil && !p.clusterSigns().leaderless {
		p.FormerLeader = p.list.Leader
	}
	if len(p.log.views) == 0 {
		return
	}
	if p.Stale != "" && p.isLed() {
		return
	}
	if !p.log.isLatest {
		p.Note("the log is older than the statuses or health checks, so it says nothing of the present")
		return
	}
	if (p.list != nil || len(p.transcript.disks) > 0) && p.logHasOtherMembers() {
		p.Gap("the log shows other members than the list does")
	}
	led := p.isLed()
	if !led && p.log.leader != 0 {
		p.FormerLeader = p.log.leader
		p.Historic = true
	}
	if asked := p.leadership().leader; asked != 0 && p.log.leader != 0 && p.log.leader != asked {
		p.Stale = "the log shows another leader, and may be later than the statuses"
	}
	if led && slices.ContainsFunc(p.log.views, func(v *logView) bool { return v.writer == 0 && v.stopped }) {
		p.Stale = "the log shows that some member stopped, and may be later than its answer"
	}
	for i := range p.Records {
		r := &p.Records[i]
		state := p.log.latest[r.ID].state
		inTrouble := state != peerUnseen && state != peerAlive || p.log.isLeaderless(r.ID)
		switch {
		case led && inTrouble && r.looksWell():
			p.Stale = "the log shows trouble with " + r.String() + ", and may be later than its answer"
			r.Proof = Failed
		case led, r.Answer.isStatus():
		case state == peerAlive:
			r.Answer = Logged
			r.Opinion.NoLeader = p.log.isLeaderless(r.ID)
			p.Historic = true
		case state == peerRefuses && p.mayRunAllTheSame(r):
		case state == peerRefuses:
			r.Answer = Refused
		case state == peerSilent && r.Answer == Unheard:
			r.Answer = TimedOut
		case state == peerRejects:
			r.Answer = Unheard // after a restart its client port is silent, and yet it runs
		}
	}
	if !led && p.log.leader == 0 {
		p.takeCuts()
	}
}

// mayRunAllTheSame is for a member whose peer URL refuses the log's writer.
func (p *picking) mayRunAllTheSame(r *Record) bool {
	address := p.log.latest[r.ID].address
	host, port, _ := net.SplitHostPort(address)
	isLocal := func(other Record) bool {
		return peerurl.Loopback(other.PeerURLs) || endpoint{host: p.log.latest[other.ID].address}.isLoopback()
	}
	// etcd's default peer URL leads to the writer's own host, unless all run there.
	if port == "2380" && isLocal(*r) && !slices.ContainsFunc(p.Records, func(other Record) bool { return other.ID != r.ID && isLocal(other) }) {
		p.Note("%v is dialled at a loopback address, which says nothing of it if it runs on another host; then update its peer URL", r.Member)
		return true
	}
	// Something at its host does connect, with a certificate that is rejected.
	return slices.ContainsFunc(p.transcript.errors, func(seen SeenError) bool {
		isRecent := p.log.latest[r.ID].at.time.Sub(seen.Time) < proberLag
		return seen.Error.Code == known.Certificate && isRecent && slices.Contains(seen.Subjects, Subject{Text: host})
	})
}

// takeCuts adds the links on which TLS fails. Under a leader such a link may still
// work, over the connections that the other end dials.
func (p *picking) takeCuts() {
	for _, v := range p.log.views {
		for _, id := range sortedIDs(v.peers) {
			if v.peers[id].state == peerRejects && p.log.ownView(v.writer) == v && p.Record(id) != nil && p.Record(v.writer) != nil {
				p.Cuts = append(p.Cuts, membership.Cut{v.writer, id})
			}
		}
	}
}
