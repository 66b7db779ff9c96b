// Package advice has every command that raftguard tells people to run, for
// etcd and for the distributions that manage it. No other package spells one out.
package advice

import (
	"cmp"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/internal/text"
)

// A Name is what runs etcd, as in --platform. The zero Name stands for [Etcd].
type Name string

// The platforms.
const (
	Etcd    Name = "etcd"
	Kubeadm Name = "kubeadm"
	K3s     Name = "k3s"
	RKE2    Name = "rke2"
	Talos   Name = "talos"
)

// Known reports whether n is one of the platforms, or zero.
func (n Name) Known() bool { return slices.Contains([]Name{"", Etcd, Kubeadm, K3s, RKE2, Talos}, n) }

// Tools say how the user reaches a cluster. The zero Tools are plain etcdctl.
type Tools struct {
	Name Name
	// Etcdctl is how a call of etcdctl begins, ready for a shell, with the user's
	// TLS and login flags and without --endpoints. Empty means "etcdctl".
	Etcdctl string
	// Endpoints are where requests go. With none, that is left to etcdctl.
	Endpoints []string
}

// At returns the tools that send requests to the given endpoints.
func (t Tools) At(endpoints ...string) Tools {
	t.Endpoints = endpoints
	return t
}

// Ctl returns a call of etcdctl. The arguments must be ready for a shell.
func (t Tools) Ctl(args string) string {
	command := cmp.Or(t.Etcdctl, "etcdctl")
	if len(t.Endpoints) > 0 {
		command += " --endpoints=" + text.ShellQuote(strings.Join(t.Endpoints, ","))
	}
	return command + " " + args
}
