package read

import (
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/advice"
)

// platformSigns are what only a distribution's own commands, units and paths
// have. Its bare name is no sign: prose mentions it for all sorts of reasons.
var platformSigns = []struct {
	name  advice.Name
	signs []string
}{
	{advice.RKE2, []string{" rke2[", "/var/lib/rancher/rke2"}},
	{advice.K3s, []string{" k3s[", "/var/lib/rancher/k3s", "restart k3s to rejoin"}},
	{advice.Talos, []string{"talosctl ", "[talos]"}},
	{advice.Kubeadm, []string{"/etc/kubernetes/pki/etcd/", "[check-etcd]"}},
}

func (s *scanner) notePlatform(text string) {
	for _, p := range platformSigns {
		for _, sign := range p.signs {
			if strings.Contains(text, sign) {
				s.facts.AddPlatform(p.name)
			}
		}
	}
}
