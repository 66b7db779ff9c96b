package evidence

import (
	"slices"
	"strings"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/internal/catchup"
	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// The rules here take back a count that claims more than the facts show.

// counted returns the status of quorum by the state so far.
func (w *weighing) counted() quorum.Status {
	c, err := membership.Build(w.state)
	if err != nil {
		return quorum.Uncertain // Weigh reports the error
	}
	return c.Quorum().Status()
}

// doubtStaleList is for a member that is cut off and behind. etcdctl may have
// asked that one, and it has not heard of the latest changes.
func (w *weighing) doubtStaleList() {
	if w.list == nil || !w.led {
		return
	}
	head, _ := catchup.Head(&w.state)
	for _, m := range w.state.Members {
		index, known := m.Index.Value()
		behind := !known || index < head
		mayBeItsList := w.list.From == 0 || w.list.From == m.ID
		if w.saysNoLeader(m.ID) && behind && mayBeItsList && !w.seen[m.ID].passed() {
			w.gap("the member list may have come from " + m.String() + ", which is cut off and behind")
		}
	}
}

// doubtLoss takes back "quorum lost" if there is a leader, since that claim
// leads people to force a new cluster. A leader needs a quorum, so those that we
// cannot reach, through a tunnel or a firewall, reach each other.
func (w *weighing) doubtLoss() {
	loggedLeader := w.log.isLatest && w.log.leader != 0 && w.state.Leader == w.log.leader
	if !w.led && !loggedLeader || w.counted() != quorum.Lost {
		return
	}
	w.doubtDown(func(s *sighting) bool { return s.answer == nil })
	if w.counted() == quorum.Lost {
		// So many have no leader that the one who has may just be the last to notice.
		w.doubtDown(func(*sighting) bool { return true })
	}
	if w.proofPassed && w.counted() == quorum.Lost {
		w.gap("a health check passed, which the members in the list could not have done")
	}
}

// noteLossBySilence warns where no member bears out the count. A cluster that is
// well looks the same from behind a port-forward.
func (w *weighing) noteLossBySilence() {
	anyWord := w.state.NoLeader || w.someoneHasNoLeader() || len(w.log.views) > 0 || len(w.facts.disks) > 0
	anySilent := slices.ContainsFunc(w.state.Members, func(m membership.Member) bool { return w.seen[m.ID].failure != nil })
	if !anyWord && anySilent && w.counted() == quorum.Lost {
		w.note("no member says that it has no leader, so this rests on calls that failed; force nothing before you have asked on the members' own hosts")
	}
}

func (w *weighing) doubtDown(match func(*sighting) bool) {
	for i := range w.state.Members {
		m := &w.state.Members[i]
		if m.Liveness == membership.Down && m.Started && match(w.seen[m.ID]) {
			m.Liveness = membership.LivenessUnknown
			w.note("%v seems down, but there is a leader, which needs more voters than were seen up, so its liveness is unknown", *m)
		}
	}
}

// doubtThePast keeps a log or a data directory from making a change allowed.
// Either is one member's view of the past, and the members may have changed since.
func (w *weighing) doubtThePast() {
	upByLog := slices.ContainsFunc(w.state.Members, func(m membership.Member) bool {
		s := w.seen[m.ID]
		return m.Liveness == membership.Up && s.answer == nil && !s.running && !s.passed()
	})
	w.result.Historic = w.result.Historic || upByLog
	if w.result.Historic && !w.state.NoLeader && w.counted() == quorum.Held {
		w.gap("a quorum was up, but that rests on a log or a data directory, which shows the past, and the members may have changed since")
	}
}

// reportGaps says why the list is incomplete, and what to collect.
func (w *weighing) reportGaps() {
	if len(w.gaps) == 0 {
		return
	}
	message := strings.Join(w.gaps, "; ")
	if w.proofPassed {
		message += "; quorum held when the health check passed"
	}
	remedy := w.whatToCollect()
	if w.list != nil && !w.result.Historic {
		remedy = "get the leader's own list, whole; JSON shows which member gave it: " + w.tools.Command(advice.ListWithSource)
	}
	w.find(diagnose.MembersIncomplete, nil, message, remedy)
}

func (w *weighing) whatToCollect() string {
	if len(w.log.views) > 0 {
		return w.tools.Word(advice.Run(advice.Observe)).Line()
	}
	return w.tools.Word(advice.ObserveOrReadLog).Line()
}

// twoClustersRemedy is for whenever the facts are of two clusters.
const twoClustersRemedy = "if both were meant to be one, find out which has the data that you need, and force nothing; " +
	"stop the members of the other, back up and empty their data directories, remove them from the first, and let them join it as new members; " +
	"if they are meant to be two, give the output of one at a time"
