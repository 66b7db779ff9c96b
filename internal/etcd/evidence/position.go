package evidence

import (
	"cmp"

	"github.com/raftguard/raftguard/membership"
)

// findPositions concludes how far each member's log has come.
func (w *weighing) findPositions() {
	for i := range w.state.Members {
		m := &w.state.Members[i]
		running := w.facts.running[m.ID]
		m.Index = running.Index
		// A member that has gone silent still has what it had committed, and forcing
		// from one that has less loses the difference.
		s := w.seen[m.ID]
		wentSilent := s.failure != nil && !s.running && s.logged == notLogged
		if s.answer != nil || wentSilent && !w.led {
			m.Index = s.reached
		}
		if version := cmp.Or(w.result.Versions[m.ID], running.Version, w.log.versions[m.ID]); version != "" {
			w.result.Versions[m.ID] = version
		}

		// Under a leader a log grows, so a position from the past says nothing.
		disk, inspected := w.facts.disks[m.ID]
		logged, inLog := w.log.positions[m.ID]
		switch {
		case inspected && w.led:
			w.note("%v: the cluster has a leader, so the position in this report is out of date, and is set aside", disk.At)
		case inspected:
			w.takeLogEnd(m, logEnd{commit: membership.IndexAt(disk.Committed()), term: disk.LastTerm, index: disk.LastIndex})
		case inLog && !w.led && w.log.isLatest:
			w.takeLogEnd(m, logged)
		}
	}
}

// A logEnd is where a member's log ended at some moment.
type logEnd struct {
	commit membership.Index
	term   uint64
	index  uint64
}

func (w *weighing) takeLogEnd(m *membership.Member, end logEnd) {
	answered, hasAnswer := m.Index.Value()
	if hasAnswer && answered > end.index {
		w.note("%v has come further than its data directory or log showed, so the end of its log is not known", *m)
		return
	}
	m.LastTerm = end.term
	m.LastIndex = membership.IndexAt(end.index)
	if commit, known := end.commit.Value(); known {
		m.Index = membership.IndexAt(max(commit, answered))
	}
}
