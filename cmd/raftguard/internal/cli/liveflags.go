package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/raftguard/raftguard/etcdlive"
)

// The flags that say how to reach a live cluster. They are etcdctl's, and each
// can also come from its ETCDCTL_* variable.
var (
	liveValueFlags  = []string{"endpoints", "cacert", "cert", "key", "user", "password", "command-timeout", "dial-timeout"}
	liveSwitchFlags = []string{"insecure-transport", "insecure-skip-tls-verify"}
)

// declareLiveFlags declares every flag as text, so that a flag and its variable
// are parsed by the same code, and pflag never repeats a password in an error.
func declareLiveFlags(f *pflag.FlagSet) {
	for _, name := range liveValueFlags {
		f.StringArray(name, nil, "")
	}
	for _, name := range liveSwitchFlags {
		f.StringArray(name, nil, "")
		f.Lookup(name).NoOptDefVal = "true"
	}
}

// liveSettings are the live flags, together with their variables.
type liveSettings struct {
	flags  *pflag.FlagSet
	getenv func(string) string
}

// variableOf returns the name of a flag's variable.
func variableOf(flag string) string {
	return "ETCDCTL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// text returns a setting, or "" if it is not given. A flag wins over its
// variable. Of a repeated flag the last counts, except that endpoints add up.
func (s liveSettings) text(name string) string {
	values, _ := s.flags.GetStringArray(name) // declareLiveFlags has declared it
	switch {
	case len(values) == 0:
		return s.getenv(variableOf(name))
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
	c.TLS, err = s.tls()
	return c, err
}

// tls returns nil unless some setting asks for TLS. That decides how an
// endpoint with no scheme is reached, so it must agree with etcdctl: where
// etcdctl would encrypt a password, we must not send it in clear text.
func (s liveSettings) tls() (*tls.Config, error) {
	plainAllowed, err := s.boolean("insecure-transport", true)
	if err != nil {
		return nil, err
	}
	skipVerify, err := s.boolean("insecure-skip-tls-verify", false)
	if err != nil {
		return nil, err
	}
	caFile := s.text("cacert")
	certFile := s.text("cert")
	keyFile := s.text("key")
	if plainAllowed && !skipVerify && caFile == "" && certFile == "" && keyFile == "" {
		return nil, nil
	}

	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: skipVerify}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--cacert: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("--cacert: the file holds no PEM certificate")
		}
	}
	if (certFile == "") != (keyFile == "") {
		return nil, errors.New("--cert and --key go together")
	}
	if certFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("--cert and --key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
