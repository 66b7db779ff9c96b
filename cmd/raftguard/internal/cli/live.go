package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/etcdlive"
	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/internal/peerurl"
	"github.com/raftguard/raftguard/internal/text"
	"github.com/raftguard/raftguard/membership"
)

// liveSource returns the live cluster, whose errors say what to run next.
func (o *options) liveSource() (source, error) {
	o.live.asked = true
	if o.live.text("auth-jwt-token") != "" {
		o.notes = append(o.notes, variableOf("auth-jwt-token")+" is not supported: "+unsupported["auth-jwt-token"])
	}
	config, err := o.live.config()
	if err != nil {
		return nil, err
	}
	observer, err := etcdlive.New(config)
	if err != nil {
		return nil, fmt.Errorf("--endpoints: %w", err)
	}
	return func(ctx context.Context) (etcdview.Result, error) {
		seen, err := observer.Observe(ctx)
		if err != nil && ctx.Err() == nil && !errors.Is(err, membership.ErrInvalid) {
			err = fmt.Errorf("%w\n%s", err, o.nextStep(config, err).Block())
		}
		return seen, err
	}, nil
}

// nextStep says what to try when no endpoint gave a member list.
func (o *options) nextStep(config etcdlive.Config, err error) advice.Text {
	tools := o.tools(etcdview.Result{})
	switch {
	case errors.Is(err, etcdlive.ErrUnreachable): // etcdctl would get no further than we did
		onDisk := append(tools.Word(advice.Say("if nothing runs, read a member's log, on its host").Run(advice.ReadLog)),
			advice.Instruction{Say: "or its data directory", Commands: []string{`raftguard inspect "${DATA_DIR:?}" | raftguard status`}})
		if o.live.onHost != nil {
			return onDisk // its peer URL was asked too
		}
		return append(advice.Text{{
			Say: "a voter that restarts without quorum answers only on its peer URL, so ask that " +
				"(the default port is shown; it may need --peer-cacert, --peer-cert and --peer-key)",
			Commands: []string{"raftguard status --endpoints=" + text.ShellQuote(defaultPeerURLs(config)) + o.live.repeat(transportFlags) + tools.PeerFlags},
		}}, onDisk...)
	case errors.Is(err, etcdlive.ErrDenied) && config.User == "":
		return advice.Text{{Say: "log in with --user NAME:PASSWORD"}}
	case errors.Is(err, etcdlive.ErrDenied):
		return advice.Text{{Say: "if quorum is lost no login can succeed; a peer URL in --endpoints needs none"}}
	}
	return tools.Word(advice.Say("if etcdctl gets an answer, pipe that in instead").Run(advice.Collect))
}

// defaultPeerURLs returns the endpoints with etcd's default peer port.
func defaultPeerURLs(config etcdlive.Config) string {
	var urls []string
	for _, endpoint := range config.Endpoints {
		scheme, address, found := strings.Cut(strings.TrimSpace(endpoint), "://")
		prefix := scheme + "://"
		if !found {
			address = scheme
			prefix = ""
		}
		host := (&url.URL{Host: strings.TrimRight(address, "/")}).Hostname()
		urls = append(urls, prefix+net.JoinHostPort(host, "2380"))
	}
	return strings.Join(slices.Compact(urls), ",")
}

// access says how the printed commands get in as we did.
func (s liveSettings) access(c membership.Cluster) advice.Access {
	return advice.Access{Etcdctl: s.etcdctl(), PeerFlags: s.repeat(peerFlags), Live: s.asked, Endpoints: s.clientEndpoints(c)}
}

// repeat returns those of the flags that were on the command line or are the
// host's, each after a space.
func (s liveSettings) repeat(names []string) string {
	var flags string
	for _, name := range names {
		if s.flags.Changed(name) || s.onHost[name] != "" && s.sys.Getenv(variableOf(name)) == "" {
			flags += " --" + name + "=" + text.ShellQuote(s.text(name))
		}
	}
	return flags
}

var transportFlags = []string{"cacert", "cert", "key", "dial-timeout", "insecure-transport", "insecure-skip-tls-verify"}

// etcdctl returns how a printed call of etcdctl begins, so that it gets in as
// we did. What came from a variable reaches etcdctl in the same way. etcdctl
// aborts if it gets both a flag and its variable, so those variables are unset.
func (s liveSettings) etcdctl() string {
	flags := s.repeat(transportFlags)
	overridden := []string{"endpoints"} // a printed call names its own
	if s.asked {
		overridden = append(overridden, "discovery-srv")
	}
	for _, name := range transportFlags {
		if s.flags.Changed(name) {
			overridden = append(overridden, name)
		}
	}

	user := s.text("user")
	passwordInVariable := !s.flags.Changed("password") && s.text("password") != "" && !strings.Contains(user, ":")
	switch {
	case user == "", !s.flags.Changed("user") && !s.flags.Changed("password"):
	case passwordInVariable:
		flags += " --user=" + text.ShellQuote(user)
		overridden = append(overridden, "user")
	default:
		// A password is never printed. The shell stops with this message if the
		// variable is not set.
		flags += ` --user="${ETCD_LOGIN:?set it to NAME:PASSWORD}"`
		overridden = append(overridden, "user", "password")
	}

	var unset string
	for _, name := range overridden {
		if s.sys.Getenv(variableOf(name)) != "" {
			unset += " -u " + variableOf(name)
		}
	}
	if unset == "" {
		return "etcdctl" + flags
	}
	return "env" + unset + " etcdctl" + flags
}

// clientEndpoints returns the endpoints that a printed call of etcdctl goes to:
// the user's, without the peer URLs among them, at which etcdctl gets no answer.
func (s liveSettings) clientEndpoints(c membership.Cluster) []string {
	if s.onHost != nil {
		return s.endpoints()[:1]
	}
	var endpoints []string
	for _, endpoint := range s.endpoints() {
		endpoint = strings.TrimSpace(endpoint)
		holdsLogin := strings.Contains(endpoint, "@")
		if !holdsLogin && !isPeerURL(c, endpoint) {
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints
}

func isPeerURL(c membership.Cluster, endpoint string) bool {
	spellings := []string{endpoint, "http://" + endpoint, "https://" + endpoint}
	return slices.ContainsFunc(c.Members(), func(m membership.Member) bool { return peerurl.Overlap(m.PeerURLs, spellings) })
}
