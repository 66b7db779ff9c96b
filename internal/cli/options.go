package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/raftguard/raftguard/etcdrules"
)

// options are the command line. help.txt describes them.
type options struct {
	flags   *pflag.FlagSet
	command string
	change  []request // of check

	help, version, json bool
	files               []string
	wait                time.Duration

	up, down, zones []string
	assumeUp        bool

	etcdVersion, via string
	maxLearners      int
	strict           bool

	add, remove, promote []string
	joint                bool
}

// onlyFor gives the command of each flag that has one.
var onlyFor = map[string]string{"wait": "check", "add": "plan", "remove": "plan", "promote": "plan", "joint": "plan"}

func parseOptions(args []string) (*options, error) {
	f := pflag.NewFlagSet("raftguard", pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	o := &options{flags: f}
	f.BoolVarP(&o.help, "help", "h", false, "")
	f.BoolVar(&o.version, "version", false, "")
	f.BoolVar(&o.json, "json", false, "")
	f.StringArrayVarP(&o.files, "file", "f", nil, "")
	f.DurationVar(&o.wait, "wait", 0, "")
	f.StringSliceVar(&o.up, "up", nil, "")
	f.StringSliceVar(&o.down, "down", nil, "")
	f.StringArrayVar(&o.zones, "zone", nil, "")
	f.BoolVar(&o.assumeUp, "assume-up", false, "")
	f.StringVar(&o.etcdVersion, "etcd-version", "", "")
	f.StringVar(&o.via, "via", "", "")
	f.IntVar(&o.maxLearners, "max-learners", 1, "")
	f.BoolVar(&o.strict, "strict-reconfig-check", true, "")
	f.StringArrayVar(&o.add, "add", nil, "")
	f.StringSliceVar(&o.remove, "remove", nil, "")
	f.StringSliceVar(&o.promote, "promote", nil, "")
	f.BoolVar(&o.joint, "joint", false, "")
	declareLiveFlags(f)
	if err := f.Parse(args); err != nil {
		return nil, usage("%s", withoutValues(err.Error()))
	}
	if o.help = o.help || f.Arg(0) == "help"; o.help || o.version {
		return o, nil
	}
	o.command = f.Arg(0)
	return o, o.validate()
}

// withoutValues cuts from pflag's errors the argument that they repeat, which
// may be a mistyped login.
func withoutValues(message string) string {
	if strings.HasPrefix(message, "bad flag syntax") {
		return "a flag has too many dashes, or no name"
	}
	if strings.HasPrefix(message, "unknown") {
		message, _, _ = strings.Cut(message, " in -")
		if i := strings.IndexAny(message[strings.Index(message, ": ")+2:], " :"); i >= 0 {
			return message[:strings.Index(message, ": ")+2+i]
		}
	}
	return message
}

func usage(format string, args ...any) error {
	return errors.New(fmt.Sprintf(format, args...) + "\nsee: raftguard --help")
}

func (o *options) validate() (err error) {
	if !slices.Contains([]string{"status", "check", "plan", "snapshot"}, o.command) {
		return usage("the command must be status, check, plan or snapshot")
	}
	o.flags.Visit(func(f *pflag.Flag) {
		if command, ok := onlyFor[f.Name]; ok && command != o.command {
			err = usage("--%s is a flag of %s", f.Name, command)
		}
	})
	if o.flags.Changed("etcd-version") && err == nil {
		if _, err := etcdrules.ParseVersion(o.etcdVersion); err != nil {
			return fmt.Errorf("--etcd-version: %w", err)
		}
	}
	switch {
	case err != nil:
	case o.flags.Changed("wait") && o.wait <= 0:
		err = usage("--wait must be above zero")
	case o.maxLearners < 1:
		err = usage("--max-learners must be 1 or more")
	case o.command == "check":
		o.change, err = parseChange(o.flags.Args()[1:])
	case o.flags.NArg() > 1:
		err = usage("%s takes no arguments; a file goes after -f", o.command)
	case o.command == "plan" && len(o.add)+len(o.remove)+len(o.promote) == 0:
		err = usage("plan needs a goal: --add, --remove or --promote")
	}
	return err
}
