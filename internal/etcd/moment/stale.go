package moment

import (
	"slices"

	"github.com/raftguard/raftguard/internal/etcd/known"
	"github.com/raftguard/raftguard/internal/peerurl"
)

// Bad news that comes after the good makes the whole moment stale. Nothing tries
// to work out what is left of it: to ask again takes a second.

// findStaleness looks for such news, and for signs that the list lacks a member.
func (p *picking) findStaleness() {
	p.weighLostRows()
	p.weighStaleList()

	if !p.isLed() {
		p.weighFormerQuorum()
		return
	}
	p.weighStatusesAfterProofs()
	p.weighStrayChecks()
	for i, r := range p.Records {
		if mention, found := p.lastMentionOf(r); found && r.looksWell() && mention.order > p.goodNews[r.ID] {
			p.Stale = mention.At.String() + ": this line tells of a failure or a move of " + r.String() + " since it answered"
			p.Records[i].Proof = Failed
		}
	}
	goodNews := p.dateOfGoodNews()
	if mention := p.transcript.mentions[subject{}]; p.Stale == "" && mention.order > goodNews {
		p.Stale = mention.At.String() + ": a request failed after the members had answered"
	}
	for _, seen := range p.transcript.errors {
		showsNoLeader := seen.Error.Code == known.NoLeader || seen.Error.Code == known.NoEndpoints
		if showsNoLeader && !seen.MayBeOver && seen.order >= goodNews {
			p.Stale = seen.At.String() + ": this error is the latest news, and may mean that quorum is lost"
		}
	}
}

// dateOfGoodNews returns the place in the input of the oldest proof, since a verdict
// may rest on that one. With no proof, it is that of the last status.
func (p *picking) dateOfGoodNews() (order int) {
	for _, r := range p.Records {
		order = max(order, p.goodNews[r.ID])
	}
	for _, pass := range p.passes {
		order = min(order, pass.order)
	}
	return order
}

// weighFormerQuorum is for a moment that shows no quorum, in a transcript that does.
func (p *picking) weighFormerQuorum() {
	lastLed := p.transcript.calls.lastLed
	if lastLed == 0 || len(p.statuses.replies) == 0 {
		return
	}
	// Calls to the survivors fail too, so only silence after a leader is in doubt.
	saysSo := slices.ContainsFunc(p.Records, func(r Record) bool { return r.Opinion.NoLeader || r.Opinion.HasLeader })
	lost := lossOfLeader(&p.statuses)
	switch {
	case !saysSo:
		p.Stale = "there was a leader, and the latest calls only failed"
	case lost > 0 && lost < lastLed:
		p.Stale = "a request went through raft after the statuses that show no leader"
	}
}

// looksWell reports whether the record has good news and no bad.
func (r Record) looksWell() bool {
	hasGoodNews := r.Answer == Answered || r.Proof.showsQuorum()
	return hasGoodNews && r.Proof != Failed && !r.Opinion.NoLeader && !r.Answer.isSilence()
}

func (p *picking) lastMentionOf(r Record) (last Mention, found bool) {
	last, found = p.transcript.mentions[subject{id: r.ID}]
	for _, url := range slices.Concat(r.ClientURLs, r.PeerURLs) {
		if mention := p.transcript.mentions[subject{address: endpointOf(url).host}]; mention.order > last.order {
			last = mention
			found = true
		}
	}
	return last, found
}

// isStray reports whether a reply is a stray: a call that failed at an endpoint that
// is not one member's, such as a DNS name, or 127.0.0.1 on each host in turn.
func (p *picking) isStray(r *reply) bool { return r.failed() && p.recordOf(r) == nil }

// weighLostRows is for a stray beside a list with no visible end. Most often it is a
// removed member's endpoint, left in --endpoints. But a list whose first row has
// scrolled away looks the same.
func (p *picking) weighLostRows() {
	for _, r := range slices.Concat(p.statuses.replies, p.checks.replies) {
		if p.list != nil && p.list.Endless && p.isStray(r) && p.mayBeOfALostRow(r.endpoint) {
			p.Gap("a call failed at an endpoint that no member has (%v), and the list has no visible end, so it may have lost a row", r.at)
		}
	}
}

// weighStatusesAfterProofs looks for a status call that failed, and may have gone to
// a member that had passed.
func (p *picking) weighStatusesAfterProofs() {
	for _, r := range p.statuses.replies {
		called := p.recordOf(r)
		for id, pass := range p.passes {
			if r.failed() && r.order > pass.order && (called == nil || called.ID == id) {
				p.Stale = r.at.String() + ": a call failed after the health checks"
			}
		}
	}
}

// mayBeOfALostRow reports whether an endpoint is no listed member's, and could be
// a member's. 127.0.0.1 could not, in a cluster of several hosts.
func (p *picking) mayBeOfALostRow(e endpoint) bool {
	allRemote := !slices.ContainsFunc(p.Records, func(r Record) bool { return !peerurl.Remote(r.PeerURLs) })
	isOwnHost := allRemote && e.isLoopback()
	return e.host != "" && len(p.owners(e)) == 0 && !isOwnHost
}

// weighStrayChecks holds a stray health check against every voter that has not
// passed in the same output, or answered since. At 127.0.0.1 any line may be another
// host's, so neither the same output nor a later pass there clears anyone.
func (p *picking) weighStrayChecks() {
	last := &reply{}
	for e, r := range p.transcript.calls.failedAt {
		wasRepeated := !slices.Contains(p.checks.replies, r)
		if r.order > last.order && (p.isStray(r) || wasRepeated && len(p.listedAt[e]) != 1) {
			last = r
		}
	}
	passedBeside := map[*Record]bool{}
	for _, r := range p.checks.replies {
		if r.output == last.output && !last.endpoint.isLoopback() {
			passedBeside[p.recordOf(r)] = true
		}
	}
	for i, r := range p.Records {
		if r.Role.Votes() && r.looksWell() && p.goodNews[r.ID] < last.order && !passedBeside[&p.Records[i]] {
			p.Stale = last.at.String() + ": a health check failed, and nothing says which member it went to"
		}
	}
}

// weighStaleList is for a member that is cut off and behind. etcdctl may have
// asked that one, and it has not heard of the latest changes.
func (p *picking) weighStaleList() {
	if p.list == nil || !p.isLed() {
		return
	}
	head := p.head(p.leadership())
	for _, r := range p.Records {
		index, _ := r.Index.Value()
		mayBeItsList := p.list.From == 0 || p.list.From == r.ID
		if r.Opinion.NoLeader && index < head && mayBeItsList && !r.Proof.showsQuorum() {
			p.Gap("the member list may have come from %v, which is cut off and behind", r.Member)
		}
	}
}
