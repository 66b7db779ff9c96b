package etcdview_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/dev/gen"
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
			require.Equal(t, -1, strings.IndexFunc(strings.ReplaceAll(err.Error(), "\n", ""), unicode.IsControl))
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
			require.True(t, found || more.State().Incomplete)
		}
	})
}
