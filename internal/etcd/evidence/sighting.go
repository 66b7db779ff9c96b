package evidence

import (
	"net/url"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// A sighting is the latest that was seen of one member.
type sighting struct {
	answer  *reply // its status, unless a later fact has outdated that
	failure *reply // the call that it did not answer, if there is no answer
	proof   *reply
	// reached is the commit index of its last status, even if that is outdated.
	reached membership.Index
	// running says that it answers on another port than the client's.
	running bool
	// logged is what the logs say of it, where they count.
	logged loggedState
}

func (s *sighting) status() *Status {
	if s.answer == nil {
		return nil
	}
	return s.answer.status
}

func (s *sighting) outcome() Outcome {
	if s.proof == nil {
		return NotTried
	}
	return s.proof.outcome
}

func (s *sighting) passed() bool { return s.outcome() == Passed || s.outcome() == PassedWeakly }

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

// A directory says whose a reply is.
type directory map[endpoint][]membership.ID

func (w *weighing) directory() directory {
	d := directory(ownersOf(w.rows))
	for _, r := range w.facts.statuses.inOrder() {
		// Two owners are enough to make an endpoint nobody's.
		e := r.target.endpoint
		if r.status != nil && e.host != "" && len(d[e]) < 2 && !slices.Contains(d[e], r.status.ID) {
			d[e] = append(d[e], r.status.ID)
		}
	}
	return d
}

// owner returns zero unless the target is exactly one member's. Pastes redact
// URLs, so several members may share one.
func (d directory) owner(t target) membership.ID {
	if t.id == 0 && len(d[t.endpoint]) == 1 {
		return d[t.endpoint][0]
	}
	return t.id
}

// gatherSightings credits each reply to its member, and keeps the latest.
func (w *weighing) gatherSightings() {
	w.seen = map[membership.ID]*sighting{}
	for id := range w.rows {
		_, running := w.facts.running[id]
		w.seen[id] = &sighting{running: running}
	}
	d := w.directory()
	strayPass := w.creditProofs(d)
	w.creditStatuses(d)

	outdatedAt := w.outdated(d, func(s *sighting) *reply { return later(s.answer, s.failure) })
	proofOutdatedAt := w.outdated(d, func(s *sighting) *reply { return s.proof })
	for _, id := range sortedIDs(w.seen) {
		w.keepLatest(id, outdatedAt[id], proofOutdatedAt[id])
	}
	w.dropProofsFromBeforeTheLoss(strayPass)
}

func later(a, b *reply) *reply {
	if a != nil && a.after(b) {
		return a
	}
	return b
}

// creditProofs returns the last proof that passed at an endpoint of no known member.
func (w *weighing) creditProofs(d directory) (strayPass *reply) {
	for _, r := range w.facts.proofs.inOrder() {
		s := w.seen[d.owner(r.target)]
		switch {
		case r.outcome == NotTried:
			w.note("%v: the health check failed for a reason, such as a login or a certificate, that says nothing about liveness", r.at)
		case s == nil && r.outcome == Passed:
			strayPass = r
			w.note("%v: a health check passed, so there was a quorum; its endpoint is not the client URL of exactly one member, so it proves none of them", r.at)
		case r.target == target{}: // the line that named its endpoint is missing
		case s == nil:
			w.note("%v: the endpoint of this health check is not the client URL of exactly one member, so it is set aside", r.at)
		case s.passed() && s.proof.run == r.run && s.proof.target != r.target:
			// One of a member's client URLs is enough.
		default:
			s.proof = r
		}
	}
	return strayPass
}

func (w *weighing) creditStatuses(d directory) {
	if r := w.facts.statuses.wentBack; r != nil {
		w.note("%v: this status has a lower term or index than one above it, so its run counts as the older; "+
			"if the cluster was restored in between, leave out what came before", r.at)
	}
	for _, r := range w.facts.statuses.inOrder() {
		s := w.seen[d.owner(r.target)]
		switch {
		case r.status == nil && r.cause == Unexplained:
			w.note("%v: the call failed for a reason, such as a login or a certificate, that says nothing about liveness", r.at)
		case r.status == nil && s == nil:
			w.note("%v: the endpoint that failed is the client URL of %d members, so none is marked down", r.at, len(d[r.target.endpoint]))
		case s == nil:
			w.note("%v: %v is not a member, so its status is set aside", r.at, r.status.ID)
		case r.status != nil:
			s.answer = later(r, s.answer)
			s.reached = s.answer.status.Index
		default:
			s.failure = later(r, s.failure)
		}
	}
}

// outdated returns the members that a later run of the same command lacks,
// though it repeats others of their run, and for each where that run starts.
//
// Say that a table has a, b and c, and a later one has a and b. Then c was most
// likely asked again, and its failure went to standard error and was not kept.
func (w *weighing) outdated(d directory, latest func(*sighting) *reply) map[membership.ID]int {
	// The members of each run that holds somebody's latest reply.
	members := map[*run]map[membership.ID]bool{}
	for _, s := range w.seen {
		if r := latest(s); r != nil && r.at.Line > 0 && members[r.run] == nil {
			members[r.run] = d.ownersIn(r.run)
		}
	}
	outdatedAt := map[membership.ID]int{}
	for id, s := range w.seen {
		own := latest(s)
		if own == nil {
			continue
		}
		for other := range members[own.run] {
			if w.seen[other] == nil {
				continue
			}
			if theirs := latest(w.seen[other]); theirs != nil && theirs.at.Line > 0 && !members[theirs.run][id] {
				outdatedAt[id] = max(outdatedAt[id], theirs.run.start)
			}
		}
	}
	return outdatedAt
}

func (d directory) ownersIn(r *run) map[membership.ID]bool {
	owners := map[membership.ID]bool{}
	for t := range r.targets {
		owners[d.owner(t)] = true
	}
	for _, t := range r.inherited {
		owners[d.owner(t)] = true
	}
	return owners
}

// keepLatest drops those of a member's replies that a later one contradicts.
func (w *weighing) keepLatest(id membership.ID, outdatedAt, proofOutdatedAt int) {
	s := w.seen[id]
	if outdatedAt > 0 {
		w.note("%s is missing from a later status that repeats others, so what was said of it earlier is set aside", w.name(id))
		s.answer = nil
		s.failure = nil
	}
	if s.proof != nil && (proofOutdatedAt > 0 && s.passed() || s.proof.order < outdatedAt) {
		w.note("%v: later output lacks %s and repeats others, so this health check is set aside", s.proof.at, w.name(id))
		s.proof = nil
	}
	if s.outcome() == NotListening {
		refusal := *s.proof
		refusal.cause = Refused
		s.failure = later(&refusal, s.failure)
		s.proof = nil
	}
	if s.failure != nil && s.passed() && s.proof.order < s.failure.order && s.proof.at.Line > 0 && s.answerIsOutdated() {
		s.proof = nil
	}
	if s.answer == nil || s.failure == nil {
		return
	}
	switch {
	case !s.answerIsOutdated():
		s.failure = nil
	case s.failure.target.endpoint.host == s.answer.target.endpoint.host || s.answer.target.endpoint.host == "":
		w.note("%s answered at %v, and later did not (%v); the later counts", w.name(id), s.answer.at, s.failure.at)
		s.answer = nil
	default:
		w.note("%s answered at %v, and later did not at another URL (%v), so its liveness is unknown", w.name(id), s.answer.at, s.failure.at)
		s.answer = nil
		s.failure = nil
	}
}

// answerIsOutdated reports whether the failure is the last word. In one run, a
// member with two client URLs needs to answer at only one.
func (s *sighting) answerIsOutdated() bool {
	if s.answer == nil {
		return true
	}
	otherURL := s.failure.target.endpoint != s.answer.target.endpoint || s.answer.target.endpoint.host == ""
	if s.failure.run == s.answer.run && otherURL {
		return false
	}
	return s.failure.after(s.answer)
}

// dropProofsFromBeforeTheLoss sets aside the proofs that passed before the
// statuses were taken, if those all say that there is no leader.
func (w *weighing) dropProofsFromBeforeTheLoss(strayPass *reply) {
	lastWithout, lastWith := 0, 0
	for id, s := range w.seen {
		switch status := s.status(); {
		case status == nil || w.rows[id].Role == membership.Learner:
		case status.NoLeader:
			lastWithout = max(lastWithout, s.answer.order)
		case status.HasLeader:
			lastWith = max(lastWith, s.answer.order)
		}
	}
	outdated := func(proof *reply) bool { return proof.order < lastWithout && lastWith < proof.order }

	w.proofPassed = strayPass != nil && !outdated(strayPass)
	for _, id := range sortedIDs(w.seen) {
		s := w.seen[id]
		hasNoneSince := s.status() != nil && s.status().NoLeader && s.proof != nil && s.proof.order < s.answer.order
		if s.passed() && (outdated(s.proof) || hasNoneSince) {
			w.note("%v: this health check passed before a status that shows no leader, so it is set aside", s.proof.at)
			s.proof = nil
		}
		w.proofPassed = w.proofPassed || s.passed()
	}
}
