// Package cli is the raftguard command.
package cli

import (
	"bufio"
	"context"
	_ "embed"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/raftguard/raftguard/cmd/raftguard/internal/render"
	"github.com/raftguard/raftguard/internal/text"
)

// System is what the command sees of its process.
type System struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string

	StdinTerminal, StdoutTerminal, StderrTerminal bool
}

// The exit codes.
const (
	exitYes       = 0
	exitNo        = 1
	exitBadInput  = 2
	exitUndecided = 3
)

//go:embed help.txt
var help string

// Run runs the command, and returns its exit code.
func Run(ctx context.Context, args []string, sys System) int {
	out := bufio.NewWriter(sys.Stdout)
	code, err := run(ctx, args, sys, out)
	if err == nil {
		err = out.Flush()
	}
	if err != nil {
		sys.tell("raftguard: " + err.Error())
		return exitBadInput
	}
	return code
}

func run(ctx context.Context, args []string, sys System, out io.Writer) (int, error) {
	o, err := parseOptions(args)
	switch {
	case err != nil:
		return 0, err
	case o.help:
		_, err = io.WriteString(out, help)
		return exitYes, err
	case o.version:
		_, err = fmt.Fprintln(out, version())
		return exitYes, err
	}
	a := o.carryOut(ctx, sys)
	for _, note := range a.notes {
		sys.tell("note: " + note)
	}
	if a.err != nil {
		return 0, a.err
	}
	if o.json {
		return a.code, render.JSONWithNotes(out, a.result, a.notes)
	}
	a.result.Print(render.Text{W: out, Colour: sys.StdoutTerminal && sys.Getenv("NO_COLOR") == "" && sys.Getenv("TERM") != "dumb"})
	return a.code, nil
}

// carryOut runs the command that the options name.
func (o *options) carryOut(ctx context.Context, sys System) answer {
	if o.command == "inspect" {
		result, err := inspect(o.flags.Arg(1))
		return answer{result: result, err: err}
	}
	src, err := newSource(o, sys)
	if err != nil {
		return answer{err: err}
	}
	a := o.answer(ctx, src)
	if o.wait > 0 {
		a = o.keepAsking(ctx, src, sys, a)
	}
	return a
}

// tell writes to standard error.
func (sys System) tell(message string) {
	for _, line := range strings.Split(message, "\n") {
		_, _ = fmt.Fprintln(sys.Stderr, text.Printable(line))
	}
}

func version() string {
	words := []string{"raftguard"}
	if info, ok := debug.ReadBuildInfo(); ok {
		words = append(words, info.Main.Version)
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				words = append(words, "commit "+s.Value)
			}
		}
	}
	return strings.Join(append(words, runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH), " ")
}
