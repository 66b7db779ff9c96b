package promote

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/raftguard/raftguard/membership"
)

// settings is a Tracker without its methods, of which JSON sees the exported fields.
type settings Tracker

// saved is the JSON of a Tracker. Users keep it, so the names of its fields, and of
// those of history, sample and outages, must not change.
type saved struct {
	settings
	ObservedAt time.Time
	Learners   map[membership.ID]history
	Outages    outages
}

// MarshalJSON returns the tracker's settings, and all that it remembers.
func (t Tracker) MarshalJSON() ([]byte, error) {
	return json.Marshal(saved{settings: settings(t), ObservedAt: t.now, Learners: t.learners, Outages: t.outages})
}

// UnmarshalJSON reads what [Tracker.MarshalJSON] writes. That includes the settings,
// so to change one, set it afterwards. After an error the tracker is as it was.
func (t *Tracker) UnmarshalJSON(data []byte) error {
	s := saved{settings: settings(*t)}
	if err := json.Unmarshal(data, &s); err != nil {
		return fmt.Errorf("promote: reading a saved tracker: %w", err)
	}
	*t = Tracker(s.settings)
	t.now = s.ObservedAt
	t.learners = s.Learners
	t.outages = s.Outages
	return nil
}
