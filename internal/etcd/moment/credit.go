package moment

import (
	"net/url"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/cause"
	"github.com/raftguard/raftguard/internal/etcd/release"
	"github.com/raftguard/raftguard/membership"
)

// This file writes each reply of the moment's rounds into its member's record.

// ownersOf returns the members that each way of writing an endpoint may mean.
func ownersOf(rows map[membership.ID]Member) map[endpoint][]membership.ID {
	owners := map[endpoint][]membership.ID{}
	own := func(e endpoint, id membership.ID) {
		if e.host != "" && !slices.Contains(owners[e], id) {
			owners[e] = append(owners[e], id)
		}
	}
	for _, id := range sortedIDs(rows) {
		row := rows[id]
		for _, clientURL := range row.ClientURLs {
			e := endpointOf(clientURL)
			own(e, id)
			own(endpoint{host: e.host}, id)
		}
		// talosctl names a node by its address or its name, with no port.
		own(endpoint{host: strings.ToLower(row.Name)}, id)
		for _, raw := range slices.Concat(row.ClientURLs, row.PeerURLs) {
			if u, err := url.Parse(raw); err == nil {
				own(endpoint{host: strings.ToLower(u.Hostname())}, id)
			}
		}
	}
	return owners
}

// owners returns the members that an endpoint may mean: by the list, and by who
// has answered there. Pastes redact URLs, so there may be several.
func (p *picking) owners(e endpoint) []membership.ID {
	ids := slices.Concat(p.listedAt[e], p.transcript.calls.answeredAt[e])
	if e.host == "" {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// recordOf returns the record that a reply belongs in, or nil.
func (p *picking) recordOf(r *reply) *Record {
	if r.status != nil {
		return p.Record(r.status.ID)
	}
	if owners := p.owners(r.endpoint); len(owners) == 1 && !p.mayBeAnyHosts(r) {
		return p.Record(owners[0])
	}
	return nil
}

func (p *picking) isListed(r *reply) bool { return len(p.listedAt[r.endpoint]) > 0 }

// mayBeAnyHosts reports whether a reply stands alone, at an endpoint that no member
// lists. Whoever gave a status at 127.0.0.1, this command may have run on another host.
func (p *picking) mayBeAnyHosts(r *reply) bool {
	return len(p.Records) > 1 && !p.isListed(r) && !r.hasCompany
}

func (p *picking) creditReplies() error {
	p.listedAt = ownersOf(p.rows)
	answers := map[membership.ID]*reply{}
	for _, r := range p.statuses.replies {
		record := p.recordOf(r)
		switch {
		case r.status == nil && !r.failed():
			p.Note("%v: the call failed for a reason, such as a login or a certificate, that says nothing about liveness", r.at)
		case record == nil && r.status == nil:
			p.Note("%v: the endpoint that failed is the client URL of %d members, so none is marked down", r.at, len(p.owners(r.endpoint)))
		case record == nil:
			p.Note("%v: %v is not a member, so its status is set aside", r.at, r.status.ID)
		default:
			answers[record.ID] = p.betterAnswer(answers[record.ID], r)
		}
	}
	for id, r := range answers {
		p.creditAnswer(p.Record(id), r)
	}
	for _, r := range p.checks.replies {
		p.creditCheck(r, answers)
	}
	p.creditEarlierFailures()
	return p.checkForRivals(answers)
}

// betterAnswer chooses between two replies of one member, at two of its URLs.
func (p *picking) betterAnswer(first, second *reply) *reply {
	switch {
	case first == nil || first.status == nil:
		return second
	case second.status == nil && second.isBeside(first):
		return first // one URL is enough
	case second.status == nil:
		p.Stale = second.at.String() + ": a member that had answered did not at another URL"
	case second.status.position().compare(first.status.position()) < 0 && !second.at.isHandedIn():
		// etcdctl asks in turn, and a member never goes back. Members that were started
		// apart with one name and one peer URL all get the same ID.
		p.Stale = second.at.String() + ": one ID answers for several members"
		p.FindTwoClusters([]membership.ID{second.status.ID}, "%s answers at two endpoints with different logs", p.name(second.status.ID))
	}
	return second
}

func (p *picking) creditAnswer(record *Record, r *reply) {
	switch {
	case r.status == nil && r.cause == cause.Refused:
		record.Answer = Refused
	case r.status == nil && p.wasAhead(record.ID):
		record.Answer = TimedOut
	case r.status == nil:
		record.Answer = NoReply
	default:
		record.Answer = Answered
		if r.status.UnknownError {
			record.Answer = Garbled
		}
		record.Opinion = r.status.Opinion
		record.Term = r.status.Term
		record.Index = r.status.Index
		record.AskedEarly = p.statuses.waitedAfter(r)
		p.goodNews[record.ID] = r.order
	}
}

// wasAhead reports whether a member had a leader when it last answered, and had come
// further than all that answer now. It may have gone on without them.
func (p *picking) wasAhead(id membership.ID) bool {
	last := p.transcript.calls.lastStatus[id]
	if last == nil || !last.status.HasLeader || len(p.statuses.byID) == 0 {
		return false
	}
	return !slices.ContainsFunc(p.statuses.replies, func(r *reply) bool {
		return r.status != nil && r.status.position().compare(last.status.position()) >= 0
	})
}

func (p *picking) creditCheck(r *reply, answers map[membership.ID]*reply) {
	record := p.recordOf(r)
	p.QuorumShown = p.QuorumShown || r.check.Passed
	// At an endpoint that no list has, such as 127.0.0.1, a pass after a failure or
	// after a lone status may be the next host's.
	isUntied := p.transcript.calls.failedAt[r.endpoint] != nil || slices.ContainsFunc(p.statuses.byEndpoint[r.endpoint], p.mayBeAnyHosts)
	mayBeAnothers := !p.isListed(r) && isUntied
	switch {
	case r.cause.IsCallers():
		p.Note("%v: the health check failed for a reason, such as a login or a certificate, that says nothing about liveness", r.at)
	case r.check.Passed && (record == nil || mayBeAnothers):
		p.Note("%v: a health check passed, so there was a quorum; its endpoint is not the client URL of exactly one member, so it proves none of them", r.at)
	case record == nil && r.endpoint.host != "":
		p.Note("%v: the endpoint of this health check is not the client URL of exactly one member, so it is set aside", r.at)
	case record == nil, p.passedAtAnotherURL(record, r): // one of a member's client URLs is enough
	case r.check.Passed:
		p.creditPass(record, r, answers[record.ID])
	case record.Proof.showsQuorum():
		p.Stale = r.at.String() + ": a member that had passed a health check failed this one"
		record.Proof = Failed
	case r.cause == cause.Refused && (answers[record.ID] == nil || answers[record.ID].order < r.order):
		record.Answer = Refused
		record.Opinion = Opinion{}
	case record.Role != membership.Learner: // a learner fails every health check
		record.Proof = Failed
	}
}

func (p *picking) passedAtAnotherURL(record *Record, r *reply) bool {
	pass := p.passes[record.ID]
	return r.isBeside(pass) && p.isListed(r) && p.isListed(pass)
}

// creditEarlierFailures keeps a check that failed, or was slow, until the member
// passes another. To ask somebody else again does not mend it.
func (p *picking) creditEarlierFailures() {
	for _, r := range p.transcript.calls.failedAt {
		record := p.recordOf(r)
		if record != nil && record.Role.Votes() && record.Proof == NotTried && r.cause != cause.Refused && len(p.statuses.replies) > 0 {
			record.Proof = Failed
		}
	}
}

func (p *picking) creditPass(record *Record, r, answer *reply) {
	p.passes[record.ID] = r
	record.Proof = ReadOnly
	record.Took = r.check.Took
	p.goodNews[record.ID] = r.order // a later status does not renew a proof
	askedSince := len(p.statuses.byID) > 0 && p.statuses.replies[0].order > r.order
	switch {
	case answer != nil:
		record.ProofIsOlder = answer.order > r.order
	case askedSince && len(p.statuses.byID) > 1:
		// Most likely it was asked too, and its failure went to standard error.
		record.Proof = NotTried
		p.Note("%v: others gave a later status, and %v did not, so this health check is set aside", r.at, record.Member)
		return
	case askedSince:
		return
	}
	if !r.check.AfterBarrier && !record.runs(release.HealthCommitsBarrier) {
		p.Note("a health check is proof only where the member's status shows etcd 3.5 or later; before that, only a live look is")
		return
	}
	record.Proof = Passed
}

// checkForRivals fails if two members both say that they lead the same term, which
// cannot last in one cluster. A program asks quickly enough to see it during a move.
func (p *picking) checkForRivals(answers map[membership.ID]*reply) error {
	leaders := map[uint64]*reply{}
	for _, r := range p.statuses.replies {
		if r.status == nil || answers[r.status.ID] != r || r.status.Leader != r.status.ID || r.at.isHandedIn() {
			continue
		}
		if rival := leaders[r.status.Term]; rival != nil {
			return errorAt(r.at, "there are two leaders in one term: %v here, and %v at %v, so these may be two clusters; %s",
				r.status.ID, rival.status.ID, rival.at, twoClustersRemedy)
		}
		leaders[r.status.Term] = r
	}
	return nil
}
