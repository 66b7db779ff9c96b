package advice

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A Platform is what runs etcd, as in --platform. The zero Platform is one that
// is not known, and gets the advice of [Etcd].
type Platform string

// The platforms.
const (
	Etcd    Platform = "etcd"
	Kubeadm Platform = "kubeadm"
	K3s     Platform = "k3s"
	RKE2    Platform = "rke2"
	Talos   Platform = "talos"
)

// distributions has every platform. Where the input has signs of several, the
// first counts: RKE2 is built on k3s, and all of them run etcd.
var distributions = []*distribution{talos, rke2, k3s, kubeadm, plainEtcd}

// A distribution is all that raftguard knows of one platform. Nothing falls back
// to etcd's: a test fails for a task or a step that is missing.
type distribution struct {
	platform Platform
	// signs are what only its own commands, units and paths have. Its bare name is
	// no sign: prose mentions it for all sorts of reasons.
	signs []string
	// host is zero where the paths are the user's choice, or there is no shell.
	host     Host
	tasks    tasks
	steps    steps
	recovery procedure
}

type (
	tasks map[Task][]instruction
	steps map[situation][]instruction
)

// with returns a shared table together with a distribution's own entries.
func with[Table ~map[Key][]instruction, Key comparable](shared, own Table) Table {
	all := maps.Clone(shared)
	maps.Copy(all, own)
	return all
}

// A Host says how to reach a distribution's member from its own machine.
type Host struct {
	ClientURL string
	// PeerURL is empty if the peer port listens only on the node's own address.
	PeerURL string
	// Manifest is then the file that has that address, in etcd's --listen-peer-urls.
	Manifest string
	// HTTPURL is empty unless HTTP has a port of its own, beside that of gRPC.
	HTTPURL      string
	Client, Peer Certificates
}

// Certificates are the paths of an authority, and of a certificate that it signed.
type Certificates struct {
	CA, Cert, Key string
}

func (p Platform) distribution() *distribution {
	i := slices.IndexFunc(distributions, func(d *distribution) bool { return d.platform == cmp.Or(p, Etcd) })
	if i < 0 {
		return nil
	}
	return distributions[i]
}

// HostOf returns how to reach the platform's member on its host. It is zero if the
// platform does not settle that.
func HostOf(p Platform) Host { return cmp.Or(p.distribution(), plainEtcd).host }

// Platforms returns all of them, in alphabetical order.
func Platforms() []Platform {
	var all []Platform
	for _, d := range distributions {
		all = append(all, d.platform)
	}
	slices.Sort(all)
	return all
}

// Known reports whether p is one of the platforms, or zero.
func (p Platform) Known() bool { return p.distribution() != nil }

// Recognise returns the platform of which the text has a sign, or zero.
func Recognise(text string) Platform {
	for _, d := range distributions {
		for _, sign := range d.signs {
			if strings.Contains(text, sign) {
				return d.platform
			}
		}
	}
	return ""
}

// Likelier returns the platform to believe where there are signs of both.
func Likelier(a, b Platform) Platform {
	for _, d := range distributions {
		if d.platform == a || d.platform == b {
			return d.platform
		}
	}
	return ""
}
