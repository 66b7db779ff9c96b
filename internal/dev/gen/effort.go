package gen

import (
	"flag"
	"os"
	"strconv"
	"testing"
)

// Effort picks a size for a test: one for -short, one for a plain run, and one
// for RAFTGUARD_FULL=1, which CI sets.
func Effort(short, plain, full int) int {
	switch {
	case testing.Short():
		return short
	case os.Getenv("RAFTGUARD_FULL") != "":
		return full
	}
	return plain
}

// Main runs a package's tests with rapid seeded, and its number of checks
// chosen by [Effort]. Flags on the command line win.
func Main(m *testing.M, short, plain, full int) {
	flag.Parse()
	defaults := map[string]string{
		"rapid.seed":       "1",
		"rapid.checks":     strconv.Itoa(Effort(short, plain, full)),
		"rapid.nofailfile": "true",
	}
	flag.Visit(func(f *flag.Flag) { delete(defaults, f.Name) })
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}
