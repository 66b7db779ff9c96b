package membership

import "slices"

// Apply returns the cluster as it would be after the change, safe or not. It
// fails, with a [*VerdictError], only if the change is malformed for this
// cluster.
//
// New members have not started, and stopped ones are down. If the leader
// leaves, stops or loses its vote, the leader is no longer known.
func (c Cluster) Apply(ch Change) (Cluster, error) {
	if !effectOf(c, ch, Limits{}).applicable() {
		return Cluster{}, Check(c, ch).Err()
	}
	s := c.State()
	switch ch.Kind() {
	case KindTransferLeader:
		s.Leader, s.NoLeader = ch.id, false
	case KindStop:
		for _, p := range ch.Parts() {
			s.member(p.id).Liveness = Down
			s.depose(p.id)
		}
	case KindEnterJoint:
		s.enter(ch.Parts())
	case KindLeaveJoint:
		s.leave()
	default:
		// A single change ends where a joint change of one part does.
		s.enter(ch.Parts())
		s.leave()
	}
	return Build(s)
}

// applicable reports whether the change passes the first step of the rule,
// given an effect that has no limits.
func (e *effect) applicable() bool {
	switch e.rule(best) {
	case "", ErrNoQuorum, ErrNoLeader, ErrTargetNotReady, ErrLearnerNotStarted, ErrLearnerDown,
		ErrLearnerLagging, ErrNoQuorumAfter:
		return true
	default:
		return false
	}
}

func (s *State) enter(parts []Change) {
	s.Joint = true
	for _, p := range parts {
		if m, ok := p.Newcomer(); ok {
			if m.Role == Voter {
				m.Role = Incoming
			}
			s.Members = append(s.Members, m)
			continue
		}
		switch m := s.member(p.id); {
		case p.Kind() == KindPromote:
			m.Role = Incoming
		case p.Kind() == KindDemote:
			m.Role = Demoting
		case m.Role == Learner:
			s.drop(p.id)
		default:
			m.Role = Outgoing
		}
	}
}

func (s *State) leave() {
	s.Joint, s.AutoLeave = false, false
	for i := len(s.Members) - 1; i >= 0; i-- {
		switch m := &s.Members[i]; m.Role {
		case Incoming:
			m.Role = Voter
		case Demoting:
			m.Role = Learner
			s.depose(m.ID)
		case Outgoing:
			s.drop(m.ID)
		default:
		}
	}
}

func (s *State) member(id ID) *Member {
	return &s.Members[slices.IndexFunc(s.Members, func(m Member) bool { return m.ID == id })]
}

func (s *State) drop(id ID) {
	s.Members = slices.DeleteFunc(s.Members, func(m Member) bool { return m.ID == id })
	s.Removed = append(s.Removed, id)
	s.depose(id)
}

func (s *State) depose(id ID) {
	if s.Leader == id {
		s.Leader = 0
	}
}
