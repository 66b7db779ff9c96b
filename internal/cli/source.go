package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/live"
)

// A source gives an observation of the cluster.
type source func(context.Context) (etcdview.Result, error)

// newSource chooses, in this order: -f, --endpoints, a pipe that has something
// in it, and ETCDCTL_ENDPOINTS.
func newSource(o *options, sys System) (source, error) {
	files, explicit := o.files, o.flags.Changed("endpoints")
	switch {
	case len(files) > 0 && explicit:
		return nil, usage("give -f or --endpoints, not both: -f never touches the network")
	case len(files) > 0 && o.wait > 0:
		return nil, usage("--wait needs a live cluster, not -f")
	case len(files) == 0 && !explicit && o.wait == 0 && !sys.StdinTerminal:
		piped := bufio.NewReader(sys.Stdin)
		if _, err := piped.Peek(1); !errors.Is(err, io.EOF) {
			files, sys.Stdin = []string{"-"}, piped
		}
	}
	if len(files) > 0 {
		return func(context.Context) (etcdview.Result, error) { return readFiles(files, sys.Stdin) }, nil
	}
	if !explicit && sys.Getenv("ETCDCTL_ENDPOINTS") == "" {
		if o.wait > 0 {
			return nil, usage("--wait needs a live cluster: give --endpoints")
		}
		return nil, usage("there is no input: pipe in etcdctl member list and endpoint status, or give -f FILE or --endpoints")
	}
	config, err := liveSettings{o.flags, sys.Getenv}.config()
	if err != nil {
		return nil, err
	}
	prober, err := live.New(config)
	if err != nil {
		return nil, err
	}
	return prober.Observe, nil
}

func readFiles(names []string, stdin io.Reader) (etcdview.Result, error) {
	var view etcdview.View
	for _, name := range names {
		if err := readFile(&view, name, stdin); err != nil {
			return etcdview.Result{}, err
		}
	}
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
