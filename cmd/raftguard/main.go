// Raftguard tells whether an etcd membership change is safe, plans safe
// sequences and diagnoses lost quorum. It never changes a cluster.
//
// Run "raftguard --help" for its usage.
package main

import (
	"context"
	"io"
	"log"
	"os"

	"github.com/raftguard/raftguard/cmd/raftguard/internal/cli"
)

func main() {
	// net/http logs the greeting of a port that serves gRPC alone, which is no fault.
	log.SetOutput(io.Discard)
	os.Exit(cli.Run(context.Background(), os.Args[1:], cli.System{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv,
		StdinTerminal: isTerminal(os.Stdin), StdoutTerminal: isTerminal(os.Stdout), StderrTerminal: isTerminal(os.Stderr),
		Columns: max(columns(os.Stdout), columns(os.Stderr)),
	}))
}

// isTerminal is also true of the null device, which does no harm.
func isTerminal(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
