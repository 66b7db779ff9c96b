// Package quorum is majority arithmetic over voters that are up, down or of
// unknown liveness. It knows nothing of member IDs.
//
// Zero values fail closed: a group with no voters has no quorum.
package quorum

// Majority returns how many of the given number of voters must agree.
// It is at least 1, so that an empty group can never reach it.
func Majority(voters int) int {
	return max(voters, 0)/2 + 1
}

// A Tally counts one group of voters by liveness. The zero Tally has no
// voters and has lost quorum, and so has one with a negative count.
type Tally struct {
	Up, Down, Unknown int
}

// Voters returns the size of the group.
func (t Tally) Voters() int { return t.Up + t.Down + t.Unknown }

// Quorum returns how many of the group must be up for it to take writes.
func (t Tally) Quorum() int { return Majority(t.Voters()) }

// Tolerance returns how many more voters may fail, counting only those known
// to be up. It is negative unless quorum is held.
func (t Tally) Tolerance() int {
	if t.impossible() {
		return -1
	}
	return t.Up - t.Quorum()
}

// Shortfall returns how many more voters must be up to hold quorum.
func (t Tally) Shortfall() int { return max(-t.Tolerance(), 0) }

// Status reports whether the group has quorum.
func (t Tally) Status() Status {
	switch tolerance := t.Tolerance(); {
	case tolerance >= 0:
		return Held
	case t.impossible() || tolerance+t.Unknown < 0:
		return Lost
	}
	return Uncertain
}

func (t Tally) impossible() bool { return min(t.Up, t.Down, t.Unknown) < 0 }
