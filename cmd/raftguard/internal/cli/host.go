package cli

import (
	"os"
	"regexp"
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/internal/text"
)

var listenPeerURL = regexp.MustCompile(`--listen-peer-urls=(https://[^\s,"']+)`)

// useHost fills in the settings that reach this host's own member, and returns a
// note of those that are then in force.
func (s *liveSettings) useHost(platform advice.Platform) string {
	host := advice.HostOf(platform)
	// A member that restarted without quorum answers only at its peer URL. Without
	// the manifest, the member list is the only way to that.
	manifest, _ := os.ReadFile(host.Manifest)
	if match := listenPeerURL.FindSubmatch(manifest); match != nil {
		host.PeerURL = string(match[1])
	}
	endpoints := strings.Fields(host.ClientURL + " " + host.HTTPURL + " " + host.PeerURL)
	s.onHost = map[string]string{"endpoints": strings.Join(endpoints, ",")}
	for prefix, files := range map[string]advice.Certificates{"": host.Client, "peer-": host.Peer} {
		s.onHost[prefix+"cacert"] = files.CA
		if s.text(prefix+"cert")+s.text(prefix+"key") == "" { // the user's half would not fit the host's
			s.onHost[prefix+"cert"] = files.Cert
			s.onHost[prefix+"key"] = files.Key
		}
	}

	note := "with no input and no endpoints, this host's " + string(platform) + " member is asked, as by:\n" + advice.CommandIndent + "raftguard"
	for _, name := range append([]string{"endpoints", "cacert", "cert", "key"}, peerFlags...) {
		note += " --" + name + "=" + text.ShellQuote(s.text(name))
	}
	return note
}

// platformOfFiles returns the distribution that the certificates' paths belong to, or zero.
func (s liveSettings) platformOfFiles() advice.Platform {
	return advice.Recognise(s.text("cacert") + " " + s.text("cert") + " " + s.text("peer-cert"))
}
