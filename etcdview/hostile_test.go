// The race detector makes sync.Pool drop items at random. Regular expressions
// then allocate their scratch space anew, which swamps what is measured here.

//go:build !race

package etcdview_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
)

// hostile are units that, repeated, could make a parser work or hold too much.
var hostile = []string{
	"[", `{"a":`, `[{"a":1}`, `{"a":1}`, "{\n", `{"level":"`, "x", "|", "\n", "a, ", "> ", "\x1b]", "\x1b[", "-+",
	"1a2b, started, ", "alarm:A ", `"PeerURL" : "x"` + "\n", "| | | x | |\n", "1 ",
}

// before puts the scanner in each state in which it gathers lines.
const before = "| ID | STATUS | NAME | PEER ADDRS |\n| 1 | started | a | b |\n"

func TestHostileInputTakesLinearMemory(t *testing.T) {
	allocated := func(input string) float64 {
		var start, end runtime.MemStats
		runtime.ReadMemStats(&start)
		_, err := parse(input)
		runtime.ReadMemStats(&end)
		if err != nil {
			require.ErrorIs(t, err, membership.ErrInvalid)
		}
		return float64(end.TotalAlloc - start.TotalAlloc)
	}
	for _, unit := range hostile {
		size := gen.Effort(50_000, 200_000, 1_000_000)
		assert.Less(t, allocated(before+strings.Repeat(unit, size/len(unit))), 500*float64(size), "%q", unit)
	}
}

// The time for each byte should not depend on the size.
func BenchmarkHostile(b *testing.B) {
	for _, unit := range hostile {
		for _, size := range []int{400_000, 4_000_000} {
			input := before + strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprintf("%q/%d", unit, size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for range b.N {
					_, _ = parse(input)
				}
			})
		}
	}
}
