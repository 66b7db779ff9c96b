package moment

import (
	"cmp"
	"maps"
	"slices"

	"github.com/raftguard/raftguard/internal/catchup"
	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/membership"
)

// A picking fills in one moment from a transcript, which it leaves as it is.
type picking struct {
	*Moment
	transcript *Transcript
	tools      advice.Tools

	list     *storedList // nil if there is none
	rows     map[membership.ID]Member
	listedAt map[endpoint][]membership.ID
	log      logSummary

	// These are the rounds that belong to the moment.
	statuses, checks round
	// goodNews is the place in the input of each member's passed check, or else its status.
	goodNews map[membership.ID]int
	passes   map[membership.ID]*reply // each member's last
}

// Platform returns what runs etcd, if the facts show it.
func (t *Transcript) Platform() advice.Platform { return t.platform }

// Conclude picks a moment and judges it. Its errors are [*Error], unless the
// bounds are invalid.
func (t *Transcript) Conclude(bounds catchup.Bounds, tools advice.Tools) (*Moment, membership.Cluster, error) {
	if err := cmp.Or(t.err, bounds.Validate()); err != nil {
		return nil, membership.Cluster{}, err
	}
	p := &picking{
		Moment: &Moment{ClusterID: t.cluster}, transcript: t, tools: tools,
		list: t.lists.latest, rows: map[membership.ID]Member{}, goodNews: map[membership.ID]int{}, passes: map[membership.ID]*reply{},
	}
	c, err := p.conclude(bounds)
	if err == nil {
		p.explainErrors(c)
	}
	return p.Moment, c, err
}

func (p *picking) conclude(bounds catchup.Bounds) (membership.Cluster, error) {
	t := p.transcript
	switch {
	case t.snapshot != nil && t.firstAt != nil:
		return membership.Cluster{}, errorAt(*t.firstAt, "this is etcd's output, and %v is a snapshot; give one or the other", t.snapshotAt)
	case t.snapshot != nil:
		return t.snapshot.Edit(bounds.Derive)
	}
	if err := p.pick(); err != nil {
		return membership.Cluster{}, err
	}
	c, err := p.Judge(bounds, p.tools)
	if err != nil {
		return c, errorAt(Place{}, "%v; %s", err, p.tools.Word(advice.ObserveOrReadLog).Block())
	}
	return c, nil
}

// pick fills in the moment. Each step adds facts, and none draws a conclusion.
func (p *picking) pick() error {
	p.summariseLogs()
	if err := cmp.Or(p.checkLogDirection(), p.pickMembers()); err != nil {
		return err
	}
	p.pickRounds()
	if err := p.creditReplies(); err != nil {
		return err
	}
	p.creditLogs()
	p.creditPositions()
	p.weighDisks()
	p.pickAlarms()
	p.findStaleness()
	return nil
}

// pickRounds chooses the statuses and the health checks that count: the latest of
// each, unless something shows that the cluster has moved on since.
func (p *picking) pickRounds() {
	calls := &p.transcript.calls
	statuses, conflict := calls.latestStatuses()
	if conflict != nil {
		p.Stale = conflict.at.String() + ": these statuses are behind those above them, as after a restore, and disagree with them"
	}
	asked, lastAsked := lastSignOfALeader(&statuses, &calls.checks)
	p.log.isLatest = p.log.isLaterThan(asked, lastAsked)
	isLogOfALaterOutage := asked.term > 0 && p.log.isLatest && p.log.showsLeaderLost()
	switch {
	case lastAsked > 0 && p.disksAreLater(asked, lastAsked):
		// Failures go too, or those of a healthy cluster that was seen through one
		// tunnel would be left to say that quorum is lost.
		p.Note("a report is later than the statuses and health checks, so those are set aside; if the cluster still runs, leave it out")
		p.Historic = true
		return
	case isLogOfALaterOutage && p.log.lastLine() < lastAsked:
		p.Stale = "the log has come further than the answers below it, as before a restore, and has no leader"
	case isLogOfALaterOutage:
		p.Note("the log is later than the statuses and health checks, and has no leader, so those are set aside")
		return
	}
	p.statuses = statuses

	proofsFrom := max(calls.proofsFrom, lossOfLeader(&statuses))
	if calls.statuses.isBehind(&calls.furthest) {
		proofsFrom = p.transcript.added // the last health checks may be as old as the last statuses
	}
	for _, r := range calls.checks.replies {
		if r.check.Passed && r.order <= proofsFrom {
			p.Note("health checks that passed before the latest statuses or changes are set aside")
			continue
		}
		p.checks.add(r)
	}
}

// lastSignOfALeader returns how far the members that had a leader had come, and
// the place in the input of the last such sign. That is zero if there is none.
func lastSignOfALeader(statuses, checks *round) (furthest position, order int) {
	for _, r := range slices.Concat(statuses.replies, checks.replies) {
		switch {
		case r.check != nil && r.check.Passed:
			order = max(order, r.order)
		case r.status != nil && r.status.HasLeader && r.status.Role != membership.Learner:
			order = max(order, r.order)
			furthest.term = max(furthest.term, r.status.Term)
			furthest.index = max(furthest.index, r.status.position().index)
		}
	}
	return furthest, order
}

// lossOfLeader returns the place in the input where voters say that they have no
// leader, if none says that it has one. Otherwise it is zero.
func lossOfLeader(statuses *round) (order int) {
	if _, led := lastSignOfALeader(statuses, &round{}); led > 0 {
		return 0
	}
	for _, r := range statuses.byID {
		if r.status.NoLeader && r.status.Role != membership.Learner {
			order = max(order, r.order)
		}
	}
	return order
}

// creditPositions adds how far each log has come. Under a leader a log grows, so a
// position from the past says nothing then.
func (p *picking) creditPositions() {
	led := p.isLed()
	for i := range p.Records {
		r := &p.Records[i]
		// A member that is not heard any more still has what it had committed, and forcing
		// from one that has less loses the difference.
		if last := p.transcript.calls.lastStatus[r.ID]; last != nil && !r.Answer.isStatus() && !led {
			r.Index = last.status.Index
		}
		disk, inspected := p.transcript.disks[r.ID]
		logged, inLog := p.log.positions[r.ID]
		switch {
		case inspected && led:
			p.Note("%v: the cluster has a leader, so the position in this report is out of date, and is set aside", disk.At)
		case inspected:
			p.takeLogEnd(r, logEnd{commit: membership.IndexAt(disk.Committed()), term: disk.LastTerm, index: disk.LastIndex})
		case inLog && !led && p.log.isLatest:
			p.takeLogEnd(r, logged)
		}
	}
}

// A logEnd is where a member's log ended at some time.
type logEnd struct {
	commit membership.Index
	term   uint64
	index  uint64
}

func (p *picking) takeLogEnd(r *Record, end logEnd) {
	answered, hasAnswer := r.Index.Value()
	if hasAnswer && answered > end.index {
		p.Note("%v has come further than its data directory or log showed, so the end of its log is not known", r.Member)
		return
	}
	r.LastTerm = end.term
	r.LastIndex = membership.IndexAt(end.index)
	if commit, known := end.commit.Value(); known {
		r.Index = membership.IndexAt(max(commit, answered))
	}
}

func (p *picking) pickAlarms() {
	alarms := slices.AppendSeq(p.Alarms, maps.Keys(p.transcript.alarms))
	if p.log.isLatest {
		alarms = append(alarms, p.log.alarms...)
	}
	// An alarm of no known member is dropped if one with a member explains it.
	named := map[membership.AlarmType]bool{}
	for _, a := range alarms {
		named[a.Type] = named[a.Type] || a.Member != 0
	}
	p.Alarms = slices.DeleteFunc(alarms, func(a membership.Alarm) bool { return a.Member == 0 && named[a.Type] })
}

// name describes a member for a message, or gives the ID of one that is not listed.
func (p *picking) name(id membership.ID) string {
	return Member{ID: id, Name: p.rows[id].Name}.String()
}

func sortedIDs[V any](m map[membership.ID]V) []membership.ID { return slices.Sorted(maps.Keys(m)) }
