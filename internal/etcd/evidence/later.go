package evidence

import (
	"slices"

	"github.com/raftguard/raftguard/internal/etcd/known"
	"github.com/raftguard/raftguard/membership"
)

// The rules here are for bad news that comes after the good, and is too vague to
// mark anyone down. Each only turns up into unknown.

// doubtEarlierNews applies them all.
func (w *weighing) doubtEarlierNews() {
	d := w.directory()
	w.doubtAfterStrayFailure(d, &w.facts.statuses)
	w.doubtAfterStrayFailure(d, &w.facts.proofs)
	w.doubtThoseThatStoppedAnswering(d)
	w.doubtAfterAnError()
	w.doubtThoseMentioned()
	for i := range w.state.Members {
		if m := &w.state.Members[i]; w.seen[m.ID].logged == loggedUndated {
			w.doubt(m, w.facts.added, "the log shows trouble, and no term tells whether that is over")
		}
	}
}

// doubt makes a member unknown if it is up on news from before the given place.
func (w *weighing) doubt(m *membership.Member, order int, why string) {
	news := w.seen[m.ID].lastGoodNews()
	if m.Liveness != membership.Up || news == nil || news.order > order {
		return
	}
	m.Liveness = membership.LivenessUnknown
	m.Unconfirmed = false
	w.note("%s, so the liveness of %v is unknown", why, *m)
}

// lastGoodNews returns the member's status or passed proof, whichever is the later.
func (s *sighting) lastGoodNews() *reply {
	if s.passed() && (s.answer == nil || s.proof.order > s.answer.order) {
		return s.proof
	}
	return s.answer
}

// doubtThoseThatStoppedAnswering is for a member that gave no status when several
// others did. Its failure is not understood, or went to standard error and was
// not kept.
func (w *weighing) doubtThoseThatStoppedAnswering(d directory) {
	replies := w.facts.statuses.inOrder()
	if len(replies) == 0 {
		return
	}
	last := replies[len(replies)-1]
	if last.at.Line == 0 || len(last.run.positions) == 0 {
		return
	}
	asked := d.ownersIn(last.run)
	for i := range w.state.Members {
		m := &w.state.Members[i]
		_, answered := last.run.positions[m.ID]
		own := w.seen[m.ID].answer
		switch {
		case answered, own != nil && own.run.compare(last.run) > 0:
		case asked[m.ID], own == nil && len(last.run.positions) > 1:
			w.doubt(m, last.run.start, last.at.String()+": others gave a later status, and it did not")
		}
	}
}

// doubtAfterAnError is for an error that a cluster with a leader does not give.
func (w *weighing) doubtAfterAnError() {
	for _, seen := range w.facts.errors {
		if seen.Error.Code != known.NoLeader && seen.Error.Code != known.NoEndpoints || seen.MayBeOver || !w.led {
			continue
		}
		// Any good news after the error shows that it is over.
		isOver := slices.ContainsFunc(w.state.Members, func(m membership.Member) bool {
			news := w.seen[m.ID].lastGoodNews()
			return news != nil && news.order > seen.order
		})
		for i := range w.state.Members {
			if !isOver {
				w.doubt(&w.state.Members[i], seen.order, seen.At.String()+": this error is the latest news, and may mean that quorum is lost")
			}
		}
	}
}

// doubtThoseMentioned is for a later line that names a member, or one of its
// addresses, as failing or moving.
func (w *weighing) doubtThoseMentioned() {
	if !w.led {
		return // without a leader, calls to the survivors fail too
	}
	for i := range w.state.Members {
		m := &w.state.Members[i]
		names := []target{{id: m.ID}}
		for _, url := range slices.Concat(w.rows[m.ID].ClientURLs, m.PeerURLs) {
			names = append(names, target{endpoint: endpoint{host: endpointOf(url).host}})
		}
		for _, name := range names {
			if mention, found := w.facts.mentions[name]; found {
				w.doubt(m, mention.order, mention.At.String()+": this line tells of a failure or a move since it answered")
			}
		}
	}
}
