package promote_test

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
	"github.com/raftguard/raftguard/promote"
)

// A controller that starts afresh for each turn keeps its tracker as JSON.
func ExampleTracker() {
	seen := membershiptest.Sketch("leader up up up down")
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	saved := []byte("{}")
	for _, after := range []time.Duration{0, 3 * time.Minute, 6 * time.Minute} {
		var tracker promote.Tracker
		err := json.Unmarshal(saved, &tracker)
		if err != nil {
			log.Fatal(err)
		}
		if err := tracker.Observe(seen, start.Add(after)); err != nil {
			log.Fatal(err)
		}
		fmt.Println("down for", tracker.DownFor(5), "evictable", tracker.Evictable())
		if saved, err = json.Marshal(tracker); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// down for 0s evictable []
	// down for 3m0s evictable []
	// down for 6m0s evictable [5]
}

// answers returns all that a tracker can be asked.
func answers(t *promote.Tracker) string {
	next, _ := t.Next()
	text := fmt.Sprint(t.Criteria, t.Settle, t.StallAfter, t.Grace, t.MinVoters, next, t.Evictable(), t.Spared())
	for id := range membership.ID(7) {
		text += fmt.Sprint("\n", t.Progress(id), t.DownFor(id), t.StalledFor(id))
	}
	return text
}

func TestASavedTrackerGoesOnAsIfItHadNotBeen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kept := promote.Tracker{Criteria: promote.Criteria{MaxLag: 500}, Settle: 8 * time.Second, StallAfter: 9 * time.Second, Grace: 10 * time.Second, MinVoters: 2}
		saved := gen.Must(json.Marshal(kept))
		second, index := 0, 1000
		for range 8 {
			second += gen.Pick(t, "gap", 4, 4, 9, 30)
			index += gen.Pick(t, "gain", 0, 1000, 3000)
			line := fmt.Sprintf("leader:index=9000 %s %s learner:up:index=%d", gen.Pick(t, "b", "up", "up", "down"), gen.Pick(t, "c", "down", "down", "up"), index)
			var read promote.Tracker
			require.NoError(t, json.Unmarshal(saved, &read))
			require.Equal(t, answers(&kept), answers(&read))
			require.NoError(t, kept.Observe(membershiptest.Sketch(line), at(second)))
			require.NoError(t, read.Observe(membershiptest.Sketch(line), at(second)))
			require.Equal(t, answers(&kept), answers(&read))
			saved = gen.Must(json.Marshal(&read))
		}
	})
}

func TestWhatWasSavedStillOpens(t *testing.T) {
	var tracker promote.Tracker
	for _, second := range []int{0, 100, 140, 170} {
		line := fmt.Sprintf("leader:index=9000 up up down learner:up:index=5 learner:up:index=9000 learner:up:index=%d", 10*second)
		tracker.Grace = time.Minute
		require.NoError(t, tracker.Observe(membershiptest.Sketch(line), at(second).UTC()))
	}
	var read promote.Tracker
	require.NoError(t, json.Unmarshal(gen.Must(os.ReadFile("testdata/tracker.json")), &read))
	assert.Equal(t, tracker, read)

	require.ErrorContains(t, json.Unmarshal([]byte(`{"Grace":1,"Outages":{"Cluster":{}}}`), &read), "saved tracker")
	assert.Equal(t, tracker, read)
}

func TestATrackerSaysWhyItSparesAMember(t *testing.T) {
	const oneDown, outage = "leader up up up down", "up up down down down no-leader"
	for want, looks := range map[string][]struct {
		second int
		sketch string
	}{
		"it may have run in the 10m0s between two observations: observe more often than every 5m0s": {{0, oneDown}, {600, oneDown}, {1200, oneDown}},
		"the cluster is not seen to have quorum":                                                    {{0, outage}, {300, outage}},
		"quorum has been held for only 20s of the 5m0s":                                             {{0, oneDown}, {600, oneDown}, {610, outage}, {620, oneDown}, {640, oneDown}},
		"The minimum is 3 voters":                                                                   {{0, "leader up learner:up learner:up down"}, {300, "leader up learner:up learner:up down"}},
	} {
		var tracker promote.Tracker
		for i, look := range looks {
			require.NoError(t, tracker.Observe(membershiptest.Sketch(look.sketch), at(look.second)))
			assert.Empty(t, tracker.Evictable())
			assert.Equal(t, i == 0, len(tracker.Spared()) == 0, "only the overdue are spared")
		}
		assert.Contains(t, tracker.Spared()[5], want)
	}
}

func TestAPlannedOutageIsNoReasonToEvict(t *testing.T) {
	tracker := promote.Tracker{Grace: time.Minute}
	observe := func(second int, sketch string) []membership.ID {
		require.NoError(t, tracker.Observe(membershiptest.Sketch("leader:index=9000 up up up "+sketch), at(second)))
		return tracker.Evictable()
	}
	const away = "down:planned learner:up:planned:index=5"
	assert.Empty(t, observe(0, away))
	assert.Empty(t, observe(60, away))
	assert.Empty(t, observe(120, "down"), "its grace begins when the outage should have ended")
	assert.Equal(t, []membership.ID{5}, observe(180, "down"))
}
