package etcdrules

import (
	"iter"
	"slices"

	"github.com/raftguard/raftguard/membership"
)

// predict answers in every world, and returns the answer if they all agree.
// young, if not nil, tells the members whose links are too new to count.
func (p Policy) predict(c membership.Cluster, ch membership.Change, young func(membership.ID) bool) (Prediction, error) {
	if err := p.validate(c, ch); err != nil {
		return Prediction{}, err
	}
	switch ch.Kind() {
	case membership.KindStop:
		return accept(), nil
	case membership.KindDemote, membership.KindJoint, membership.KindEnterJoint, membership.KindLeaveJoint:
		return refuse(""), nil
	default:
	}
	r := &request{Policy: p, state: c.State(), counts: c.Counts(), change: ch}
	if r.state.Joint {
		return refuse(""), nil
	}
	if young == nil {
		young = func(membership.ID) bool { return false }
	}
	r.target, _ = c.Member(ch.ID())

	agreed, first := hang(), true // with no member to receive it, it hangs
	for _, via := range r.receivers() {
		if via.Role == membership.Learner {
			return refuse(ErrOnLearner), nil
		}
		for w := range r.worlds(via, young) {
			got := r.answer(w)
			if !first && got != agreed {
				return Prediction{}, nil
			}
			agreed, first = got, false
		}
	}
	return agreed, nil
}

// receivers returns the member that gets the request or, if no voter is known
// to be up, those that might.
func (r *request) receivers() []membership.Member {
	for _, wanted := range []func(membership.Member) bool{
		func(m membership.Member) bool { return m.ID == r.Via },
		func(m membership.Member) bool { return m.ID == r.state.Leader && m.Presence() != membership.Down },
		func(m membership.Member) bool { return m.Role == membership.Voter && m.Presence() == membership.Up },
	} {
		if i := slices.IndexFunc(r.state.Members, wanted); i >= 0 {
			if r.state.Members[i].Presence() == membership.Down {
				return nil
			}
			return r.state.Members[i : i+1]
		}
	}
	return slices.DeleteFunc(slices.Clone(r.state.Members), func(m membership.Member) bool {
		return m.Role != membership.Voter || m.Presence() == membership.Down
	})
}

// worlds yields the ways that the unknown facts could turn out. etcd counts
// the voters, so apart from the receiver and the target only their number
// matters. The extremes are not enough: a removal can pass with its target down
// and with everyone up, and fail in between.
func (r *request) worlds(via membership.Member, young func(membership.ID) bool) iter.Seq[world] {
	linked := func(id membership.ID) bool { return !young(id) && !young(via.ID) }
	base, unknown := world{via: via.ID, up: 1, connected: 1}, 0
	leader := membership.Down // also if there is none, or it is not known
	for _, m := range r.state.Members {
		if m.ID == r.state.Leader {
			leader = m.Presence()
		}
		switch {
		case m.Role != membership.Voter || m.ID == via.ID || m.ID == r.target.ID:
		case m.Presence() == membership.Up:
			base = base.with(1, linked(m.ID))
		case m.Presence() == membership.LivenessUnknown:
			unknown++
		}
	}
	targets := either(r.target.Presence() == membership.Up, r.target.Presence() == membership.Down) // a stranger is down
	if r.target.ID == via.ID {
		targets = []bool{true}
	}
	// Unless the leader is up, an election may have gone either way.
	leads := via.ID == r.state.Leader || r.counts.Voters == 1
	relays := either(!leads && leader == membership.Up, leads)
	syncs := r.syncs()

	return func(yield func(world) bool) {
		for _, targetUp := range targets {
			for n := range unknown + 1 {
				w := base.with(n, !young(via.ID))
				if w.targetUp = targetUp; targetUp && r.target.Role == membership.Voter && r.target.ID != via.ID {
					w = w.with(1, linked(r.target.ID))
				}
				for _, w.relayed = range relays {
					for _, w.inSync = range syncs {
						if !yield(w) {
							return
						}
					}
				}
			}
		}
	}
}

// with returns w with n more voters up.
func (w world) with(n int, linked bool) world {
	if w.up += n; linked {
		w.connected += n
	}
	return w
}

// syncs returns whether the target may pass, and may fail, etcd's 90% rule. A
// member that is merely called lagging may do either: raftguard asks for more.
func (r *request) syncs() []bool {
	t := r.target
	if t.ID == r.state.Leader || t.Sync == membership.CaughtUp && r.change.Kind() == membership.KindTransferLeader {
		return []bool{true}
	}
	index, known := t.Index.Value()
	for _, m := range r.state.Members {
		head, ok := m.Index.Value()
		if m.ID == r.state.Leader && known && ok && r.change.Kind() == membership.KindPromote {
			return []bool{!(float64(index)/float64(head) < 0.9)}
		}
	}
	neverRan := !t.Started && t.Liveness != membership.Up
	return either(t.Sync == membership.CaughtUp && !neverRan, neverRan)
}

// either returns the values that a fact may have.
func either(surelyTrue, surelyFalse bool) []bool {
	switch {
	case surelyTrue:
		return []bool{true}
	case surelyFalse:
		return []bool{false}
	}
	return []bool{true, false}
}
