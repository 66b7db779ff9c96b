package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/dev/gen"
)

// BenchmarkLog reads the log of a real outage, beside encoding/json decoding its
// lines: into a map, and into a struct of the few fields that matter most.
func BenchmarkLog(b *testing.B) {
	recorded := gen.Must(os.ReadFile(filepath.Join(harness.Root(), "etcdview", "testdata", "logs", "3.7.4_two-of-five.log")))
	// Each copy is a year later, so that none is passed over as old.
	var log []byte
	for year := 2030; len(log) < 10_000_000; year++ {
		log = append(log, bytes.ReplaceAll(recorded, []byte(`"ts":"2026`), fmt.Append(nil, `"ts":"`, year))...)
	}
	decode := func(into func() any) func(*testing.B) {
		return func(b *testing.B) {
			b.SetBytes(int64(len(log)))
			for b.Loop() {
				for lines := bufio.NewScanner(bytes.NewReader(log)); lines.Scan(); {
					must(b, json.Unmarshal(lines.Bytes(), into()) == nil)
				}
			}
		}
	}
	b.Run("json-map", decode(func() any { return new(map[string]any) }))
	b.Run("json-struct", decode(func() any { return new(struct{ Level, TS, Msg, Error string }) }))
	b.Run("raftguard", func(b *testing.B) {
		b.SetBytes(int64(len(log)))
		for b.Loop() {
			c, err := etcdview.Parse(bytes.NewReader(log))
			must(b, err == nil && c.Counts().Voters == 5)
		}
	})
}
