package peerurl_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/raftguard/raftguard/internal/peerurl"
)

func TestComparing(t *testing.T) {
	both := []string{"https://a:2380", "https://b:2380"}
	assert.True(t, peerurl.Same(both, []string{"https://B:2380/", "HTTPS://a:2380"}))
	assert.False(t, peerurl.Same(both, both[:1]))
	assert.False(t, peerurl.Same(both[:1], both))
	assert.True(t, peerurl.Overlap(both, []string{"https://b:2380/"}))
	assert.False(t, peerurl.Overlap(both, []string{"http://b:2380"}))
	assert.False(t, peerurl.Overlap(nil, nil))
}
