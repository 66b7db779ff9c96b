package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/etcdview"
)

// A source gives an observation of the cluster.
type source func(context.Context) (etcdview.Result, error)

// newSource chooses, in this order: -f, --endpoints, a pipe that has something
// in it, and ETCDCTL_ENDPOINTS.
func newSource(o *options, sys System) (source, error) {
	o.live = liveSettings{o.flags, sys.Getenv}
	byFlag := o.flags.Changed("endpoints")
	byVariable := !byFlag && o.live.text("endpoints") != ""
	switch {
	case len(o.files) > 0 && byFlag:
		return nil, usage("give -f or --endpoints, not both: -f never touches the network")
	case len(o.files) > 0 && o.wait > 0:
		return nil, usage("--wait needs a live cluster, not -f")
	case len(o.files) > 0:
		return o.fileSource(o.files, sys.Stdin), nil
	case byFlag:
		return o.liveSource()
	}

	mayBePiped := o.wait == 0 && !sys.StdinTerminal
	if mayBePiped && byVariable && holdsLoopItems(sys.Stdin) {
		live, err := o.liveSource()
		return withNote(live, "standard input holds a list of words, such as a shell loop reads, so it is left alone and ETCDCTL_ENDPOINTS is asked"), err
	}
	if mayBePiped {
		piped := bufio.NewReader(sys.Stdin)
		if _, err := piped.Peek(1); !errors.Is(err, io.EOF) {
			return o.pipeSource(piped, byVariable), nil
		}
	}
	switch {
	case byVariable:
		return o.liveSource()
	case o.wait > 0:
		return nil, usage("--wait needs a live cluster: give --endpoints")
	}
	return nil, usage("there is no input: pipe in etcdctl member list and endpoint status, or give -f FILE or --endpoints")
}

func (o *options) liveSource() (source, error) {
	o.isLive = true
	return o.live.source()
}

func (o *options) fileSource(names []string, stdin io.Reader) source {
	return func(context.Context) (etcdview.Result, error) { return o.readFiles(names, stdin) }
}

// pipeSource reads a pipe that nobody asked for by name. If that fails, and the
// pipe has won over ETCDCTL_ENDPOINTS, the user may not have meant it.
func (o *options) pipeSource(pipe io.Reader, overVariable bool) source {
	return func(context.Context) (etcdview.Result, error) {
		seen, err := o.readFiles([]string{"-"}, pipe)
		if err != nil && overVariable {
			err = fmt.Errorf("%w\nstandard input was read in place of ETCDCTL_ENDPOINTS; to ask the cluster, as in a shell loop, add: </dev/null", err)
		}
		return seen, err
	}
}

func withNote(src source, note string) source {
	return func(ctx context.Context) (etcdview.Result, error) {
		seen, err := src(ctx)
		seen.Notes = append(seen.Notes, note)
		return seen, err
	}
}

func (o *options) readFiles(names []string, stdin io.Reader) (etcdview.Result, error) {
	view := etcdview.View{Platform: diagnose.Platform(o.platform)}
	for _, name := range names {
		if err := readFile(&view, name, stdin); err != nil {
			return etcdview.Result{}, err
		}
	}
	view.SetTime(time.Now())
	return view.Result()
}

func readFile(view *etcdview.View, name string, stdin io.Reader) error {
	if name == "-" {
		return view.Read("standard input", stdin)
	}
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(view.Read(name, f), f.Close())
}
