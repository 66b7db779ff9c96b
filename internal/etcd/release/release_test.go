package release_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/raftguard/raftguard/internal/etcd/release"
)

func TestParse(t *testing.T) {
	for _, text := range []string{"3.5.21", " V3.5.21", "3.5.21-k3s1", "3.5.21+git"} {
		v, ok := release.Parse(text)
		assert.True(t, ok, text)
		assert.Equal(t, "3.5.21", v.String())
	}
	for _, text := range []string{"", "3.5", "3.5.x", "3.5.21.1", "3.5.65536"} {
		v, ok := release.Parse(text)
		assert.False(t, ok, text)
		assert.False(t, v.Known(), text)
	}
}

func TestHas(t *testing.T) {
	feature := release.Feature{release.Never, 22, 1, 0}
	for text, want := range map[string]bool{
		"": false, "2.9.9": false, "3.3.27": false, "3.4.65535": false, "3.5.21": false, "3.6.0": false,
		"3.5.22": true, "3.6.1": true, "3.7.0": true, "3.8.0": true, "4.0.0": true,
	} {
		v, _ := release.Parse(text)
		assert.Equal(t, want, v.Has(feature), text)
	}
}
