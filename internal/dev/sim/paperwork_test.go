package sim

import (
	"slices"
	"time"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
)

// These are the ways in which the reports of an outage mislead.
const (
	oldReport      = "(with an old report)"
	lostDatabase   = "(with a lost database)"
	earlierForcing = "(with an earlier forcing)"
)

// paperwork is what the reports of an outage depend on, beside the nodes' logs.
type paperwork struct {
	clock   time.Time
	written map[membership.ID]lastWrite

	drill         map[membership.ID]etcdview.DataDir // reports from before the outage
	onlyOldReport map[membership.ID]bool
	tookIdleDrill bool // one of those is minutes old, and of a member that was not taking writes
	noDatabase    map[membership.ID]bool
	forced        *node // someone has forced from it, and it has since failed again
	traps         []string
}

type lastWrite struct {
	state [3]uint64
	at    time.Time
}

func newPaperwork() paperwork {
	return paperwork{
		clock:         time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		written:       map[membership.ID]lastWrite{},
		drill:         map[membership.ID]etcdview.DataDir{},
		onlyOldReport: map[membership.ID]bool{},
		noDatabase:    map[membership.ID]bool{},
	}
}

func (p *paperwork) note(trap string) {
	if !slices.Contains(p.traps, trap) {
		p.traps = append(p.traps, trap)
	}
}

// pass dates the logs that have changed, and moves the clock on.
func (o *outage) pass(d time.Duration) {
	for _, n := range o.nodes {
		term, commit := o.hardState(n)
		if state := [3]uint64{term, commit, gen.Must(n.disk.LastIndex())}; state != o.written[n.id].state {
			o.written[n.id] = lastWrite{state, o.clock}
		}
	}
	o.clock = o.clock.Add(d)
}

// holdDrill inspects every node, minutes or a day before what comes next. Some
// drills used the first release, whose reports have no times.
func (o *outage) holdDrill(*node) {
	o.pass([]time.Duration{time.Second, time.Minute}[o.dice.IntN(2)]) // how long the cluster has been idle
	undated := o.dice.IntN(3) == 0
	for _, n := range o.nodes {
		if !n.started {
			continue
		}
		_, commit := o.hardState(n)
		d := o.dataDirOf(n, commit)
		if undated {
			d.Written = time.Time{}
			d.Inspected = time.Time{}
		}
		o.drill[n.id] = d
	}
	o.pass([]time.Duration{5 * time.Minute, 24 * time.Hour}[o.dice.IntN(2)])
}

// meddle does to the nodes that are down what may happen before anyone asks.
func (o *outage) meddle() {
	for _, n := range o.nodes {
		o.noDatabase[n.id] = n.raft == nil && o.dice.IntN(8) == 0
	}
	n := o.anyNode()
	mayForce := n.raft == nil && !o.noDatabase[n.id] && o.commit[n.id] > 0 && slices.Contains(n.config.Voters, uint64(n.id))
	if mayForce && o.dice.IntN(6) == 0 {
		o.forced = n
	}
}

// reportsOf returns the reports of a node that the operator hands in.
func (o *outage) reportsOf(n *node, inspected bool) (reports []etcdview.DataDir) {
	if inspected || n == o.forced {
		reports = append(reports, o.currentReport(n))
	}
	if old, drilled := o.drill[n.id]; drilled && o.dice.IntN(2) == 0 {
		o.note(oldReport)
		o.onlyOldReport[n.id] = len(reports) == 0
		isRecent := o.clock.Sub(old.Inspected) < 15*time.Minute
		wasIdle := old.Inspected.Sub(old.Written) >= 10*time.Second || old.Term > old.LastTerm
		o.tookIdleDrill = o.tookIdleDrill || o.onlyOldReport[n.id] && isRecent && wasIdle
		o.noDatabase[n.id] = o.noDatabase[n.id] && inspected // the old report shows one, and no advice can know better
		reports = slices.Insert(reports, o.dice.IntN(len(reports)+1), old)
	}
	return reports
}

func (o *outage) currentReport(n *node) etcdview.DataDir {
	d := o.dataDirOf(n, o.commit[n.id])
	if o.noDatabase[n.id] {
		o.note(lostDatabase)
		d.Applied = membership.Index{}
	}
	if n != o.forced {
		return d
	}
	// Forcing keeps the committed entries and the IDs, and the member then writes alone.
	o.note(earlierForcing)
	d.Term++
	d.Commit += uint64(len(d.Members) + o.dice.IntN(30))
	d.Applied = membership.IndexAt(d.Commit)
	d.LastTerm = d.Term
	d.LastIndex = d.Commit
	d.Members = []membership.Member{{ID: n.id, Role: membership.Voter, Started: true}}
	d.ChangePending = false
	d.Forced = true
	return d
}
