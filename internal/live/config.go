// Package live observes a running etcd cluster through its JSON gateway. It
// calls MemberList, Status, a learner's /health and, to log in, Authenticate;
// nothing else.
package live

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Config says where the cluster is and how to get in.
type Config struct {
	Endpoints         []string
	CACert, Cert, Key string      // file names, for the commands that are printed
	TLS               *tls.Config // if set, an endpoint with no scheme is HTTPS
	DialTimeout       time.Duration
	User, Password    string
	Timeout           time.Duration // for each call
}

// A Prober observes one cluster, as often as it is asked to.
type Prober struct {
	config Config
	given  []string // the endpoints, as URLs
	client *http.Client
	token  string // kept between observations
}

// New checks the configuration. It makes no connection.
func New(c Config) (*Prober, error) {
	dialer := net.Dialer{Timeout: c.DialTimeout}
	p := &Prober{config: c, client: &http.Client{
		Transport:     &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: c.TLS, DisableKeepAlives: true}, // and no proxy
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for i, e := range c.Endpoints {
		if e = strings.TrimSpace(e); !strings.Contains(e, "://") && c.TLS != nil {
			e = "https://" + e
		} else if !strings.Contains(e, "://") {
			e = "http://" + e
		}
		base, ok := baseURL(e)
		if !ok {
			return nil, fmt.Errorf("endpoint %d is not of the form https://host:port; a login goes in --user", i+1)
		}
		p.given = append(p.given, base)
	}
	if len(p.given) == 0 {
		return nil, errors.New("--endpoints names no endpoint")
	}
	return p, nil
}

// baseURL returns raw as scheme://host:port, which is safe to print and, in
// single quotes, to pass to a shell.
func baseURL(raw string) (string, bool) {
	u, err := url.Parse(strings.TrimRight(raw, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.Path+u.RawQuery+u.Fragment != "" {
		return "", false
	}
	host := strings.ToLower(u.Host)
	return u.Scheme + "://" + host, strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]") == ""
}
