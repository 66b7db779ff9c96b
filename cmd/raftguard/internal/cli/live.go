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

// source returns the live cluster, whose errors say what to run next.
func (s liveSettings) source() (source, error) {
	config, err := s.config()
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
			err = fmt.Errorf("%w%s", err, s.nextStep(config, err))
		}
		return seen, err
	}, nil
}

// nextStep says what to try when no endpoint gave a member list.
func (s liveSettings) nextStep(config etcdlive.Config, err error) string {
	name, _ := s.flags.GetString("platform")
	tools := advice.Tools{Platform: advice.Platform(name), Access: advice.Access{Etcdctl: s.etcdctl(), Live: true, Endpoints: s.endpoints()}}
	switch {
	case errors.Is(err, etcdlive.ErrUnreachable):
		// etcdctl would get no further than we did.
		return "\na voter that restarts without quorum answers only on its peer URL, so ask that (the default port is shown; it may need the peer certificate):" +
			"\n  raftguard status --endpoints=" + text.ShellQuote(defaultPeerURLs(config)) + s.transportFlags() +
			"\nif nothing runs, read a member's log, or its data directory, on its host:" +
			"\n  " + tools.Command(advice.ReadLog) +
			"\n  raftguard inspect DATA-DIR | raftguard status"
	case errors.Is(err, etcdlive.ErrDenied) && config.User == "":
		return "\nlog in with --user NAME:PASSWORD"
	case errors.Is(err, etcdlive.ErrDenied):
		return "\nif quorum is lost no login can succeed; a peer URL in --endpoints needs none"
	}
	return "\nif etcdctl gets an answer, pipe that in instead:\n  " + tools.Command(advice.Collect)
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

// transportFlags repeats the flags for TLS that were on the command line.
func (s liveSettings) transportFlags() string {
	var flags string
	for _, name := range transportFlags {
		if s.flags.Changed(name) {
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
	flags := s.transportFlags()
	overridden := []string{"endpoints"} // a printed call names its own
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
		if s.getenv(variableOf(name)) != "" {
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
func (s liveSettings) clientEndpoints(seen etcdview.Result) []string {
	var endpoints []string
	for _, endpoint := range s.endpoints() {
		endpoint = strings.TrimSpace(endpoint)
		holdsLogin := strings.Contains(endpoint, "@")
		if !holdsLogin && !isPeerURL(seen.Cluster, endpoint) {
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints
}

func isPeerURL(c membership.Cluster, endpoint string) bool {
	spellings := []string{endpoint, "http://" + endpoint, "https://" + endpoint}
	return slices.ContainsFunc(c.Members(), func(m membership.Member) bool { return peerurl.Overlap(m.PeerURLs, spellings) })
}
