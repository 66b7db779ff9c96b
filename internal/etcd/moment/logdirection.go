package moment

import "time"

// A direction tells whether one writer's lines come oldest first. "journalctl -r"
// and the exports of most log viewers put the newest first. Read in that order, an
// election is followed by the campaigns before it, and so looks like lost quorum.
type direction struct {
	previous          time.Time
	forward, backward int
	lastBackward      Place
}

func (d *direction) add(e *LogEvent) {
	if e.Time.IsZero() {
		return
	}
	now, previous := e.Time, d.previous
	d.previous = e.Time
	// etcd 3.4 dates raft's lines in whole seconds, so 57.9 and then 57 is no step back.
	if now.Nanosecond() == 0 || previous.Nanosecond() == 0 {
		now = now.Truncate(time.Second)
		previous = previous.Truncate(time.Second)
	}
	switch {
	case previous.IsZero():
	case now.After(previous):
		d.forward++
	case now.Before(previous):
		d.backward++
		d.lastBackward = e.At
	}
}

// isNewestFirst lets one step back pass: that is two excerpts in the wrong order.
func (d *direction) isNewestFirst() bool { return d.backward > max(d.forward, 1) }

// checkLogDirection fails on a log that is newest first. Turning it round would
// take memory for all of it.
func (p *picking) checkLogDirection() error {
	for _, v := range p.log.views {
		// The lines of no known writer may be from several logs, in any order.
		if v.writer != 0 && v.direction.isNewestFirst() {
			return errorAt(v.direction.lastBackward, "this log has its newest line first; give it oldest first, for example through: tac")
		}
	}
	return nil
}
