package live

import (
	"net"
	"net/url"
	"strings"
)

// etcdctlPipe returns the command that does by hand what Observe does. It asks
// for the status of the given URLs, or with none of the whole cluster.
func (p *Prober) etcdctlPipe(urls []string) string {
	etcdctl := func(endpoints []string) string {
		command := "etcdctl --endpoints=" + quote(strings.Join(endpoints, ",")) + p.tlsFlags("=")
		if p.config.User != "" {
			command += ` --user="$ETCD_LOGIN"`
		}
		return command
	}
	status := etcdctl(p.given) + " endpoint status --cluster"
	if len(urls) > 0 {
		status = etcdctl(urls) + " endpoint status"
	}
	return "{ " + etcdctl(p.given) + " member list; " + status + "; } 2>&1 | raftguard status"
}

// curlPipe returns the command that gets the member list from a peer URL.
func (p *Prober) curlPipe() string {
	u, _ := url.Parse(p.given[0]) // baseURL has parsed it
	u.Host, u.Path = net.JoinHostPort(u.Hostname(), "2380"), "/members"
	return "curl -sS" + p.tlsFlags(" ") + " " + quote(u.String()) + " | raftguard status"
}

func (p *Prober) tlsFlags(separator string) (flags string) {
	for _, f := range [][2]string{{"cacert", p.config.CACert}, {"cert", p.config.Cert}, {"key", p.config.Key}} {
		if f[1] != "" {
			flags += " --" + f[0] + separator + quote(f[1])
		}
	}
	return flags
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
