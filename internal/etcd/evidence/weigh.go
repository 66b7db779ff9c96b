package evidence

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/internal/catchup"
	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/internal/etcd/release"
	"github.com/raftguard/raftguard/membership"
)

// Options are the caller's part in a weighing.
type Options struct {
	Bounds catchup.Bounds
	// Platform, if set, wins over what the facts show.
	Platform advice.Platform
}

// A Result has the fields of etcdview.Result, and converts to it.
type Result struct {
	Cluster    membership.Cluster
	Versions   map[membership.ID]string
	Notes      []string
	ClientURLs map[membership.ID][]string
	Findings   []diagnose.Finding
	Platform   diagnose.Platform
	Historic   bool
}

// maxNotes keeps a large cluster from burying the answer.
const maxNotes = 12

// A weighing is the work of one call of Weigh. It leaves the Set as it is, so
// that more facts can be added afterwards.
type weighing struct {
	facts  *Set
	bounds catchup.Bounds
	tools  advice.Tools

	list *storedList // nil if there is none
	rows map[membership.ID]Member
	log  logSummary
	seen map[membership.ID]*sighting

	// proofPassed says that something went through raft, and no later fact
	// shows that the leader has been lost since.
	proofPassed bool
	// led says that a proof passed, or that a member that can be believed has a leader.
	led bool
	// term is the latest in which such a member has one, or zero.
	term uint64

	// gaps are the reasons why there may be more members.
	gaps   []string
	state  membership.State
	result Result
}

// Weigh returns the cluster that the facts show. Its errors are [*Error], unless
// the options are invalid.
func (s *Set) Weigh(o Options) (Result, error) {
	if err := cmp.Or(s.err, o.Bounds.Validate()); err != nil {
		return Result{}, err
	}
	name := cmp.Or(o.Platform, s.platform)
	w := &weighing{
		facts: s, bounds: o.Bounds, tools: advice.Tools{Platform: name},
		result: Result{
			Versions: map[membership.ID]string{}, ClientURLs: map[membership.ID][]string{}, Platform: name,
		},
	}
	if err := w.conclude(); err != nil {
		return Result{}, err
	}
	w.bounds.Derive(&w.state)
	c, err := membership.Build(w.state)
	if err != nil {
		return Result{}, errorAt(Place{}, "%v; %s", err, w.tools.Word(advice.ObserveOrReadLog).Line())
	}
	w.result.Cluster = c
	w.reportGaps()
	w.explainErrors()
	return w.result, nil
}

// conclude fills in the state. Each step builds on those before it.
func (w *weighing) conclude() error {
	s := w.facts
	switch {
	case s.snapshot != nil && s.firstAt != nil:
		return errorAt(*s.firstAt, "this is etcd's output, and %v is a snapshot; give one or the other", s.snapshotAt)
	case s.snapshot != nil:
		w.state = s.snapshot.State()
		return nil
	}

	w.summariseLogs()
	if err := w.checkLogDirection(); err != nil {
		return err
	}
	if err := w.findMembers(); err != nil {
		return err
	}
	w.gatherSightings()
	w.dropRepliesFromBeforeTheDisks()
	w.addLogSightings()
	if err := w.findLeader(); err != nil {
		return err
	}
	w.findPositions()
	w.findLiveness()
	w.doubtEarlierNews()
	w.doubtStaleList()
	w.doubtLoss()
	w.findNoLeader()
	w.noteLossBySilence()
	w.doubtThePast()
	w.addClusterFacts()
	w.weighDisks()
	w.state.Links = membership.LinksUnproved
	w.state.TwoClusters = slices.ContainsFunc(w.result.Findings, func(f diagnose.Finding) bool { return f.Code == diagnose.TwoClusters })
	if slices.ContainsFunc(w.state.Members, func(m membership.Member) bool { return m.Role == membership.Learner }) {
		w.state.LearnerUpdate = release.LearnerUpdate(slices.Collect(maps.Values(w.result.Versions)))
	}
	return nil
}

func (w *weighing) note(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if len(w.result.Notes) < maxNotes && !slices.Contains(w.result.Notes, note) {
		w.result.Notes = append(w.result.Notes, note)
	}
}

func (w *weighing) find(code diagnose.Code, members []membership.ID, message, remedy string) {
	w.result.Findings = append(w.result.Findings, diagnose.Finding{Code: code, Members: members, Message: message, Remedy: remedy})
}

// name describes a member for a message, or gives the ID of one that is not listed.
func (w *weighing) name(id membership.ID) string {
	return membership.Member{ID: id, Name: w.rows[id].Name}.String()
}

// addClusterFacts adds what is about no single member.
func (w *weighing) addClusterFacts() {
	w.state.ChangePending = w.facts.pending
	for _, cut := range w.facts.cuts {
		if cut[0] != cut[1] && w.state.Member(cut[0]) != nil && w.state.Member(cut[1]) != nil {
			w.state.Cuts = append(w.state.Cuts, cut)
		}
	}

	alarms := slices.Collect(maps.Keys(w.facts.alarms))
	if w.log.isLatest {
		alarms = append(alarms, w.log.alarms...)
	}
	// An alarm of no known member is dropped if one with a member explains it.
	named := map[membership.AlarmType]bool{}
	for _, a := range alarms {
		named[a.Type] = named[a.Type] || a.Member != 0
	}
	w.state.Alarms = slices.DeleteFunc(alarms, func(a membership.Alarm) bool { return a.Member == 0 && named[a.Type] })
}

func sortedIDs[V any](m map[membership.ID]V) []membership.ID { return slices.Sorted(maps.Keys(m)) }

// inOrder returns the series' latest replies in the order of the input.
func (s *series) inOrder() []*reply {
	return slices.SortedFunc(maps.Values(s.latest), func(a, b *reply) int { return cmp.Compare(a.order, b.order) })
}
