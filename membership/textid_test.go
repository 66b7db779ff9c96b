package membership_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/dev/gen"
	. "github.com/raftguard/raftguard/membership"
)

// Three of these texts would read as something else in a snapshot.
func textCluster() Cluster {
	member := func(text string, l Liveness) Member {
		return Member{ID: IDOf(text), Name: text, Role: Voter, Liveness: l, Sync: CaughtUp}
	}
	return gen.Must(Build(State{
		Members:        []Member{member("none", Up), member("a1", Up), member(" 0 ", LivenessUnknown)},
		Leader:         IDOf("none"),
		RemovedTextIDs: []string{"gone"},
		OnAppend:       true,
	}))
}

// Saved snapshots may hold the number, so the hash must never change.
func TestIDOfIsFixed(t *testing.T) {
	assert.Equal(t, ID(0xaf63dc4c8601ec8c), IDOf("a"))
}

func TestTextIDsStandInForTheirNumbers(t *testing.T) {
	c := textCluster()
	stranger := Remove(IDOf("stranger")).WithName("stranger")
	for want, v := range map[string]Verdict{
		"removing a1 depends":            Check(c, Remove(IDOf("a1"))),
		`"probe":["text: 0 "]`:           Check(c, Remove(IDOf("a1"))),
		`"member":"text:a1"`:             Check(c, Joint(Remove(IDOf("a1")))),
		`"member":"text:none"`:           Check(c, Stop(IDOf("a1"), IDOf("none"))),
		"adding the learner new keeps":   Check(c, AddLearner(IDOf("new")).WithName("new")),
		"No member has the ID stranger.": Check(c, stranger),
		"it names stranger twice":        Check(c, Joint(stranger, stranger)),
		"gone was removed earlier":       Check(c, Promote(IDOf("gone"))),
		"a1 was removed earlier":         Check(gen.Must(c.Apply(Remove(IDOf("a1")))), AddLearner(IDOf("a1"))),
	} {
		saved := gen.Must(json.Marshal(v))
		assert.Contains(t, string(saved), want)
		assert.NotRegexp(t, "[0-9a-f]{12}", string(saved))

		var read Verdict
		require.NoError(t, json.Unmarshal(saved, &read))
		assert.Equal(t, v.Probe(), read.Probe())
		assert.JSONEq(t, string(saved), string(gen.Must(json.Marshal(read))))
	}
}

func TestAChangeKeepsItsTextID(t *testing.T) {
	ch := Update(IDOf("b\x1b"), "u").WithName("b\x1b")
	assert.Equal(t, `update b\x1b`, ch.String())
	var read Change
	require.NoError(t, json.Unmarshal(gen.Must(json.Marshal(ch)), &read))
	assert.Equal(t, ch, read)
	assert.Equal(t, ErrInvalid, Check(textCluster(), Remove(IDOf("a1")).WithName("another")).Reason())
}

func TestTextIDsSurviveASnapshot(t *testing.T) {
	c := gen.Must(textCluster().Edit(func(s *State) {
		s.Cuts = []Cut{{IDOf("a1"), IDOf("none")}}
		s.Alarms = []Alarm{{Member: IDOf("gone"), Type: NoSpace}}
		s.Members = append(s.Members, Member{ID: 0xa1, Name: "plain", Role: Learner})
	}))
	saved := gen.Must(json.Marshal(c))
	assert.NotRegexp(t, "[0-9a-f]{12}", string(saved))
	var read Cluster
	require.NoError(t, json.Unmarshal(saved, &read))
	assert.Equal(t, c, read)

	// JSON cannot hold this text, so the number keeps the member's identity.
	binary := gen.Must(New(Member{ID: IDOf("\xff"), Name: "\xff", Role: Voter}))
	require.NoError(t, json.Unmarshal(gen.Must(json.Marshal(binary)), &read))
	assert.Equal(t, IDOf("\xff"), read.Members()[0].ID)
}

func TestBadTextIDs(t *testing.T) {
	for members, cause := range map[string]string{
		`{"id": "text:", "role": "voter"}`:                                     `"id" must be`,
		`{"id": "text:a", "name": "b", "role": "voter"}`:                       "no other name",
		`{"id": "text:a", "role": "voter"}, {"id": "text:a", "role": "voter"}`: "duplicate member ID text:a",
	} {
		require.ErrorContains(t, new(Cluster).UnmarshalJSON([]byte(`{"version": 1, "members": [`+members+`]}`)), cause)
	}
	_, err := textCluster().Edit(func(s *State) { s.RemovedTextIDs = []string{""} })
	require.ErrorContains(t, err, "text ID is empty")
}

func TestAnAlternativeShowsTheTextID(t *testing.T) {
	c := gen.Must(New(
		Member{ID: IDOf("a"), Name: "a", Role: Voter, Liveness: Up},
		Member{ID: IDOf("b"), Name: "b", Role: Learner, Liveness: Down},
	))
	assert.Equal(t, "remove b", Check(c, Promote(IDOf("b"))).Alternative().String())
}
