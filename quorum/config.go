package quorum

// A Config is a simple or a joint configuration. A joint one needs a majority
// of each half. The zero Config has lost quorum.
type Config struct {
	// Incoming counts the voters, or in a joint configuration those that
	// remain once it is left.
	Incoming Tally
	// Outgoing counts those that voted before the joint configuration was
	// entered, so a voter that stays is in both halves. It is zero in a simple
	// configuration: raft cannot enter a joint one from no voters.
	Outgoing Tally
	// Incomplete says that there may be more voters than were counted. No count
	// then shows that quorum is held, or that it is lost.
	Incomplete bool
	// Partitioned says that broken links keep every voter from a quorum, though
	// enough are up. Quorum is then not held. Nor is it lost: mending a link
	// brings it back, and nothing must be forced.
	Partitioned bool
}

// Joint reports whether the configuration has two halves.
func (c Config) Joint() bool { return c.Outgoing != Tally{} }

// Weakest returns the half with the lower tolerance, or Incoming on a tie.
func (c Config) Weakest() Tally {
	if c.Joint() && c.Outgoing.Tolerance() < c.Incoming.Tolerance() {
		return c.Outgoing
	}
	return c.Incoming
}

// Tolerance returns how many more voters may fail, whichever they are.
// It is negative unless quorum is held.
func (c Config) Tolerance() int {
	if c.Incomplete || c.Partitioned {
		return min(c.Weakest().Tolerance(), -1)
	}
	return c.Weakest().Tolerance()
}

// Shortfall returns the larger of the halves' shortfalls. More voters than
// that must return if those that do vote in one half only.
func (c Config) Shortfall() int { return c.Weakest().Shortfall() }

// Status returns the worse of the halves' statuses. That may not be the status
// of [Config.Weakest]: a half of unknown voters has a low tolerance without
// being lost.
func (c Config) Status() Status {
	if c.Incomplete || c.Partitioned {
		return Uncertain
	}
	if c.Joint() {
		return min(c.Incoming.Status(), c.Outgoing.Status())
	}
	return c.Incoming.Status()
}
