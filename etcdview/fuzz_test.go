package etcdview_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/gen"
	"github.com/raftguard/raftguard/membership"
)

// The parsers share one entry, so each target differs in its seeds: the inputs
// that have the mark of its form.
func FuzzRows(f *testing.F)   { fuzz(f, ", started,") }
func FuzzV2(f *testing.F)     { fuzz(f, "peerURLs=") }
func FuzzTables(f *testing.F) { fuzz(f, " STATUS ") }
func FuzzFields(f *testing.F) { fuzz(f, `"ClusterID"`) }
func FuzzJSON(f *testing.F)   { fuzz(f, `"members"`) }
func FuzzTalos(f *testing.F)  { fuzz(f, "HOSTNAME") }

func fuzz(f *testing.F, mark string) {
	for _, seed := range slices.Concat(slices.Sorted(maps.Values(recordings(f))), slices.Sorted(maps.Keys(forms)), slices.Sorted(maps.Keys(faults))) {
		if strings.Contains(seed, mark) {
			f.Add(expand(seed))
		}
	}
	f.Fuzz(func(t *testing.T, input string) {
		c, err := parse(input)
		if err != nil {
			require.ErrorAs(t, err, new(*etcdview.InputError))
			require.Equal(t, -1, strings.IndexFunc(err.Error(), unicode.IsControl))
			return
		}
		// What was read can be saved, and read again.
		again, err := parse(string(gen.Must(c.MarshalJSON())))
		require.NoError(t, err)
		require.Equal(t, c.State(), again.State())

		// A row that is added is never lost.
		const row = "\n.\nfedcba9876543211, started, extra, http://extra:1, http://extra:2, true\n"
		if more, err := parse(input + row); err == nil {
			_, found := more.Member(0xfedcba9876543211)
			require.True(t, found)
		}
	})
}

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
