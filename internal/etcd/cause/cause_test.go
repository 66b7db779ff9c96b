package cause_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/etcd/cause"
	"github.com/raftguard/raftguard/membership"
)

// These texts have the words of two causes.
func TestTheOrderOfCauses(t *testing.T) {
	for text, want := range map[string]cause.Cause{
		"authentication handshake failed: context deadline exceeded": cause.Silent,
		"authentication handshake failed: EOF":                       cause.Certificate,
		"context deadline exceeded: connection refused":              cause.Refused,
		"etcdserver: request timed out":                              cause.TimedOut,
		"etcdserver: server stopped":                                 cause.Stopping,
		"etcdserver: member is unreachable":                          cause.Unexplained,
		"etcdserver: permission denied":                              cause.NotPermitted,
		"error reading server preface: i/o timeout":                  cause.Silent,
		"deadline exceeded: error reading server preface: EOF":       cause.Certificate,
	} {
		assert.Equal(t, want, cause.Of(text), text)
	}
}

func TestComplaints(t *testing.T) {
	got, err := cause.InStatus("etcdserver: no leader", "memberID:7 alarm:NOSPACE ")
	require.NoError(t, err)
	assert.Equal(t, cause.Complaints{NoLeader: true, Alarms: []membership.Alarm{{Member: 7, Type: membership.NoSpace}}}, got)

	got, err = cause.InStatus("alarm:CORRUPT, and more")
	require.NoError(t, err)
	assert.Equal(t, cause.Complaints{Unknown: true, Alarms: []membership.Alarm{{Type: membership.Corrupt}}}, got)

	_, err = cause.InStatus("memberID:99999999999999999999 alarm:NOSPACE")
	assert.Error(t, err)
}
