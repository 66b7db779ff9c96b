package etcdlive

import (
	"net/url"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// maxURLs bounds how many URLs of each kind one look calls.
const maxURLs = 4 * membership.MaxMembers

// endpointURL returns the base URL of an endpoint that may lack its scheme.
func endpointURL(endpoint string, secure bool) (string, bool) {
	endpoint = strings.TrimSpace(endpoint)
	switch {
	case strings.Contains(endpoint, "://"):
		return baseURL(endpoint)
	case secure:
		return baseURL("https://" + endpoint)
	}
	return baseURL("http://" + endpoint)
}

// baseURL returns raw as scheme://host:port, which is safe to print. It fails
// for any other form, such as a Unix socket or a URL with a login.
func baseURL(raw string) (string, bool) {
	u, err := url.Parse(strings.TrimRight(raw, "/"))
	if err != nil || u.Hostname() == "" || u.User != nil || u.Path+u.RawQuery+u.Fragment != "" {
		return "", false
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return "", false
	}
	const hostCharacters = "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]"
	host := strings.ToLower(u.Host)
	return u.Scheme + "://" + host, strings.Trim(host, hostCharacters) == ""
}

// baseURLs returns those of the URLs that can be called.
func baseURLs(raw []string) []string {
	var urls []string
	for _, u := range raw {
		if base, ok := baseURL(u); ok {
			urls = append(urls, base)
		}
	}
	return urls
}

func isSecure(url string) bool { return strings.HasPrefix(url, "https:") }

func (c *Config) isGiven(url string) bool { return slices.Contains(c.Endpoints, url) }

// trusts reports whether a URL may be sent the token, and may name more URLs. A
// plain one that was only discovered may not, if the caller uses HTTPS.
func (c *Config) trusts(url string) bool {
	return isSecure(url) || c.isGiven(url) || !slices.ContainsFunc(c.Endpoints, isSecure)
}

// expects reports whether a cluster may be the one that the caller means.
func (c *Config) expects(cluster uint64) bool { return c.ClusterID == 0 || c.ClusterID == cluster }
