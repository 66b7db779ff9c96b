package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// The search is depth-first and memoised, over the clusters between the start
// and the goal. It tries the most natural move first, and stops as soon as a
// route costs no more than the work that is left, so most plans take one dive.

// budget is how many clusters one search explores in full.
const budget = 5000

type search struct {
	Options
	tasks []task
	index map[membership.ID]int // of each task
	zoned bool
	final quorum.Tally // the voters at the goal, with the unknown as down

	floor int // if above 0, no step may leave a lower tolerance
	left  int // of the budget
	memo  map[key]*route

	deadEnd   membership.Verdict // at the point nearest to the goal
	nearest   int
	undecided membership.Verdict
}

type key struct {
	stages string
	leader membership.ID
}

// A route is the rest of a plan: one move's steps, then another route.
type route struct {
	steps []draft
	next  *route
	cost  cost
}

// cost orders routes above one floor.
type cost struct {
	steps   int
	exposed int // steps after which the loss of a zone would be fatal
}

func (a cost) less(b cost) bool {
	return cmp.Or(cmp.Compare(a.steps, b.steps), cmp.Compare(a.exposed, b.exposed)) < 0
}

// attempt is Make, without the refining of its error.
func attempt(c membership.Cluster, g Goal, o Options) (Plan, error) {
	if err := g.validate(); err != nil {
		return Plan{}, err
	}
	if v := o.Limits.Check(c, membership.LeaveJoint()); v.Reason() == membership.ErrInvalid {
		return Plan{}, v.Err() // the cluster or the limits
	}
	s := &search{Options: o, nearest: math.MaxInt}
	start, err := s.begin(c, g)
	if err != nil {
		return Plan{}, err
	}
	r := s.safest(start)
	if r == nil {
		return Plan{}, &BlockedError{Verdict: s.deadEnd, undecided: s.undecided}
	}

	p := Plan{MinTolerance: c.Quorum().Tolerance()}
	for r = (&route{steps: start.steps, next: r}); r != nil; r = r.next {
		for _, d := range r.steps {
			if len(p.Steps) == 0 || d.tolerance < p.MinTolerance {
				p.MinTolerance = d.tolerance
			}
			p.Steps = append(p.Steps, s.render(d))
		}
	}
	return p, nil
}

// begin takes the steps that leave no choice, and sets up the tasks.
func (s *search) begin(c membership.Cluster, g Goal) (*walk, error) {
	w := &walk{search: s, cluster: c}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(s.Running))) {
		if _, member := c.Member(id); !member && slices.Contains(g.Remove, id) {
			if c.State().ChangePending {
				w.emit(draft{action: AwaitRemoval, member: membership.Member{ID: id}})
			}
			w.emit(draft{action: Stop, member: membership.Member{ID: id}})
		}
	}
	if c.Quorum().Joint() && !w.leaveJoint(g.Remove) {
		return nil, &BlockedError{Verdict: w.refusal, undecided: s.undecided}
	}
	var err error
	if s.tasks, err = g.tasks(w.cluster); err != nil {
		return nil, err
	}

	s.index = make(map[membership.ID]int, len(s.tasks))
	w.stages = make([]stage, len(s.tasks))
	for i, t := range s.tasks {
		s.index[t.member.ID], w.stages[i] = i, t.first
		s.zoned = s.zoned || t.member.Zone != ""
	}
	s.zoned = s.zoned || slices.ContainsFunc(c.Members(), func(m membership.Member) bool { return m.Zone != "" })
	for i, t := range s.tasks {
		if t.first == done && t.member.Presence() == membership.Down {
			w.bringUp(i) // a newcomer that was added as a voter
		}
	}
	w.refresh()

	now := w.cluster.Quorum().Incoming
	s.final = quorum.Tally{Up: now.Up, Down: now.Voters() - now.Up}
	for _, t := range s.tasks {
		switch {
		case t.first < unwanted:
			s.final.Up++
		case t.first == done || !t.member.Role.Votes():
		case t.member.Presence() == membership.Up:
			s.final.Up--
		default:
			s.final.Down--
		}
	}
	return w, nil
}

// safest returns the cheapest route above the highest floor that has one.
func (s *search) safest(start *walk) *route {
	above := func(floor int) *route {
		s.floor, s.left, s.memo = floor, budget, map[key]*route{}
		return s.solve(start)
	}
	highest := max(s.final.Tolerance(), 0)
	if r := above(highest); r != nil || highest == 0 {
		return r
	}
	s.nearest = math.MaxInt
	fallback := above(0)
	for floor := highest - 1; floor > 0 && fallback != nil; floor-- {
		if r := above(floor); r != nil {
			return r
		}
	}
	return fallback
}

// solve returns the cheapest route from w to the goal, or nil.
func (s *search) solve(w *walk) *route {
	least := w.leastSteps()
	if least == 0 {
		return &route{}
	}
	leader, _ := w.cluster.Leader()
	k := key{stages: string(w.stages), leader: leader}
	if r, seen := s.memo[k]; seen {
		return r
	}
	s.left--

	var best *route
	for next := range w.successors(least) {
		if rest := s.solve(next); rest != nil {
			total := cost{steps: len(next.steps) + rest.cost.steps, exposed: next.exposure + rest.cost.exposed}
			if best == nil || total.less(best.cost) {
				best = &route{steps: next.steps, next: rest, cost: total}
			}
		}
		if s.left <= 0 || best != nil && best.cost == (cost{steps: least}) {
			break
		}
	}
	s.memo[k] = best
	return best
}
