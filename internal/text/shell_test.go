package text_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/text"
)

func TestQuotedTextSurvivesAShell(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("no sh here")
	}
	for _, word := range []string{"", "a=https://a:2380", "it's", "a b", "$(echo x)", "`echo x`", "*", "~", "a;b", "https://[::1]:2380", "a\nb"} {
		out, err := exec.Command("sh", "-c", `printf '%s|' first `+text.ShellQuote(word)).Output()
		require.NoError(t, err)
		assert.Equal(t, "first|"+word+"|", string(out))
	}
	assert.Equal(t, "a=https://a:2380", text.ShellQuote("a=https://a:2380"))
}
