package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/raftguard/raftguard/etcdlive"
)

// The flags that say how to reach a live cluster. Apart from those for peer URLs
// they are etcdctl's, and each can also come from its ETCDCTL_* variable.
var (
	liveValueFlags  = []string{"endpoints", "cacert", "cert", "key", "user", "password", "command-timeout", "dial-timeout"}
	liveSwitchFlags = []string{"insecure-transport", "insecure-skip-tls-verify"}
	peerFlags       = []string{"peer-cacert", "peer-cert", "peer-key"}
)

// unsupported has the flags of etcdctl that raftguard lacks, and what to do instead.
var unsupported = map[string]string{
	"discovery-srv":      "look the members up, and give them in --endpoints",
	"discovery-srv-name": "look the members up, and give them in --endpoints",
	"auth-jwt-token":     "log in with --user or with a client certificate",
}

func isLiveFlag(name string) bool {
	return slices.Contains(slices.Concat(liveValueFlags, liveSwitchFlags, peerFlags), name)
}

// declareLiveFlags declares every flag as text, so that a flag and its variable
// are parsed by the same code, and pflag never repeats a password in an error.
func declareLiveFlags(f *pflag.FlagSet) {
	for _, name := range slices.Concat(liveValueFlags, peerFlags, slices.Collect(maps.Keys(unsupported))) {
		f.StringArray(name, nil, "")
	}
	for _, name := range liveSwitchFlags {
		f.StringArray(name, nil, "")
		f.Lookup(name).NoOptDefVal = "true"
	}
}

// liveSettings are the live flags, together with their variables.
type liveSettings struct {
	flags *pflag.FlagSet
	sys   System
	// onHost has the values that a distribution gives to settings that are left out.
	onHost map[string]string
	asked  bool // the cluster is observed live
}

// variableOf returns the name of a flag's variable.
func variableOf(flag string) string {
	return "ETCDCTL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// text returns a setting, or "" if it is not given. A flag wins over its
// variable, and both over the host's. Of a repeated flag the last counts, except that endpoints add up.
func (s liveSettings) text(name string) string {
	values, _ := s.flags.GetStringArray(name) // declareLiveFlags has declared it
	switch {
	case len(values) == 0 && slices.Contains(peerFlags, name):
		return s.onHost[name]
	case len(values) == 0:
		return cmp.Or(s.sys.Getenv(variableOf(name)), s.onHost[name])
	case name == "endpoints":
		return strings.Join(values, ",")
	}
	return values[len(values)-1]
}

func (s liveSettings) boolean(name string, byDefault bool) (bool, error) {
	value, err := strconv.ParseBool(cmp.Or(s.text(name), strconv.FormatBool(byDefault)))
	if err != nil {
		return false, usage("--%s, or %s, must be true or false", name, variableOf(name))
	}
	return value, nil
}

func (s liveSettings) endpoints() []string {
	return strings.FieldsFunc(s.text("endpoints"), func(r rune) bool { return r == ',' })
}

// config returns the observer's configuration, and reads the files that it names.
func (s liveSettings) config() (etcdlive.Config, error) {
	c := etcdlive.Config{Endpoints: s.endpoints(), User: s.text("user"), Password: s.text("password")}
	var err error
	c.Timeout, err = time.ParseDuration(cmp.Or(s.text("command-timeout"), "2s"))
	if err != nil || c.Timeout <= 0 {
		return c, usage("--command-timeout must be a duration above zero, such as 2s")
	}
	// As in etcdctl, zero sets no limit of its own.
	dialTimeout, err := time.ParseDuration(cmp.Or(s.text("dial-timeout"), "0s"))
	if err != nil || dialTimeout < 0 {
		return c, usage("--dial-timeout must be a duration, such as 2s")
	}
	c.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	// A call includes its dial. Someone who allows a long dial, for a slow link,
	// must not have it cut short by a default.
	if s.text("command-timeout") == "" {
		c.Timeout = max(c.Timeout, dialTimeout)
	}
	if c.User != "" && c.Password == "" {
		var found bool
		c.User, c.Password, found = strings.Cut(c.User, ":")
		if !found {
			return c, usage("--user needs a password: NAME:PASSWORD, --password or ETCDCTL_PASSWORD")
		}
	}
	if c.TLS, err = s.tls(""); err != nil {
		return c, err
	}
	if s.text("peer-cacert")+s.text("peer-cert")+s.text("peer-key") != "" {
		c.PeerTLS, err = s.tls("peer-")
	}
	return c, err
}

// tls returns nil unless some setting asks for TLS. That decides how an
// endpoint with no scheme is reached, so it must agree with etcdctl: where
// etcdctl would encrypt a password, we must not send it in clear text.
//
// The prefix is that of the flags for the files.
func (s liveSettings) tls(prefix string) (*tls.Config, error) {
	plainAllowed, err := s.boolean("insecure-transport", true)
	if err != nil {
		return nil, err
	}
	skipVerify, err := s.boolean("insecure-skip-tls-verify", false)
	if err != nil {
		return nil, err
	}
	caFile := cmp.Or(s.text(prefix+"cacert"), s.text("cacert"))
	certFile := s.text(prefix + "cert")
	keyFile := s.text(prefix + "key")
	if plainAllowed && !skipVerify && caFile == "" && certFile == "" && keyFile == "" {
		return nil, nil
	}

	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: skipVerify}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--%scacert: %w", prefix, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--%scacert: %s holds no PEM certificate", prefix, caFile)
		}
	}
	if (certFile == "") != (keyFile == "") {
		return nil, fmt.Errorf("--%[1]scert and --%[1]skey go together", prefix)
	}
	if certFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("--%[1]scert %[2]s and --%[1]skey %[3]s: %[4]w", prefix, certFile, keyFile, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
