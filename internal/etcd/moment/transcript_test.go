package moment_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/etcd/moment"
	"github.com/raftguard/raftguard/membership"
)

// Memory follows the size of the cluster, whatever the input holds.
func TestEveryKindOfFactIsBounded(t *testing.T) {
	for name, add := range map[string]func(*moment.Transcript, membership.ID){
		"statuses": func(s *moment.Transcript, id membership.ID) { s.AddStatus(moment.Status{ID: id}) },
		"changes":  func(s *moment.Transcript, id membership.ID) { s.AddChange(moment.Change{ID: id, Action: moment.Added}) },
		"lists": func(s *moment.Transcript, id membership.ID) {
			s.AddList(moment.List{Members: []moment.Member{{ID: 1}, {ID: id + 1}}})
		},
		"writers": func(s *moment.Transcript, id membership.ID) {
			s.AddLogEvent(&moment.LogEvent{Kind: moment.Campaigned, Writer: id})
		},
		"peers": func(s *moment.Transcript, id membership.ID) {
			s.AddLogEvent(&moment.LogEvent{Kind: moment.PeerActive, Peer: id})
		},
		"removals": func(s *moment.Transcript, id membership.ID) {
			s.AddLogEvent(&moment.LogEvent{Kind: moment.MemberRemoved, Peer: id})
		},
	} {
		var transcript moment.Transcript
		for id := range membership.ID(17 * membership.MaxMembers) {
			add(&transcript, id+1)
			if id < membership.MaxMembers {
				require.NoError(t, transcript.Err(), name)
			}
		}
		require.ErrorContains(t, transcript.Err(), "over 1,000 members", name)
	}
}

func TestNotesAreFewAndNotRepeated(t *testing.T) {
	var m moment.Moment
	for i := range 40 {
		m.Note("note %d", 1+i/2)
	}
	require.Len(t, m.Notes, 12)
	assert.Equal(t, "note 12", m.Notes[11])
}
