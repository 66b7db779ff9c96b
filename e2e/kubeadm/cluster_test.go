package kubeadm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// etcdFlags reach a host's own member, for etcdctl and for raftguard.
const etcdFlags = "--endpoints=https://127.0.0.1:2379 --cacert /etc/kubernetes/pki/etcd/ca.crt " +
	"--cert /etc/kubernetes/pki/etcd/healthcheck-client.crt --key /etc/kubernetes/pki/etcd/healthcheck-client.key"

// A cluster is a Kubernetes control plane, and the objects that it has acknowledged.
type cluster struct {
	*network
	desk    *host // where the operator sits, and where the load balancer sends requests
	objects []string
}

func newCluster(t *testing.T, first string) *cluster {
	c := &cluster{network: newNetwork(t)}
	h := c.addHost(first)
	c.sitAt(h)
	for _, phase := range []string{"certs all", "kubeconfig all", "etcd local", "control-plane all"} {
		h.run("kubeadm init phase " + phase)
	}
	h.await("kubectl --kubeconfig /etc/kubernetes/super-admin.conf get --raw /readyz")
	h.run("kubeadm init phase upload-config kubeadm && kubeadm init phase bootstrap-token")
	c.register(h)
	h.run("kubeadm init phase upload-config kubelet")
	return c
}

// sitAt moves the operator to a host. /etc/hosts stands in for the load balancer.
func (c *cluster) sitAt(desk *host) {
	c.desk = desk
	for _, h := range c.hosts {
		h.writeFile("/etc/hosts", "127.0.0.1 localhost\n"+desk.address+" control-plane\n")
	}
}

// register creates a host's Node and the mirror pod of its etcd, as its kubelet
// would. kubeadm finds etcd's members by those pods.
func (c *cluster) register(h *host) {
	c.desk.await(fmt.Sprintf(`kubectl apply -f - <<END
apiVersion: v1
kind: Node
metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s}}
---
apiVersion: v1
kind: Pod
metadata:
  name: etcd-%[1]s
  namespace: kube-system
  labels: {component: etcd, tier: control-plane}
  annotations: {kubernetes.io/config.mirror: mirror, kubeadm.kubernetes.io/etcd.advertise-client-urls: "https://%[2]s:2379"}
spec: {nodeName: %[1]s, containers: [{name: etcd, image: etcd}]}
END`, h.name, h.address))
}

// write creates some objects through the API server.
func (c *cluster) write() {
	for range 5 {
		name := fmt.Sprint("precious-", len(c.objects))
		c.desk.await("kubectl create configmap " + name + " --dry-run=client -o yaml | kubectl apply --validate=false -f -")
		c.objects = append(c.objects, "configmap/"+name)
	}
}

// requireOneCluster checks that just these hosts run etcd, that they are the
// voters of one cluster, and that each has every object.
func (c *cluster) requireOneCluster(voters ...*host) {
	c.t.Helper()
	c.write()
	var want []string
	for _, h := range voters {
		want = append(want, fmt.Sprintf("started, %s, https://%s:2380, https://%[2]s:2379, false", h.name, h.address))
	}
	for _, h := range c.hosts {
		if !slices.Contains(voters, h) {
			h.await("test ! -e /etc/kubernetes/manifests/etcd.yaml -a ! -e /run/etcd.pid")
			continue
		}
		listed := h.await("etcdctl " + etcdFlags + " member list | cut -d' ' -f2- | grep .")
		require.ElementsMatch(c.t, want, strings.Split(strings.TrimSpace(listed), "\n"), "the members on %s", h.name)
		keys := h.await("etcdctl " + etcdFlags + " get --prefix --keys-only /registry/configmaps/default/precious-")
		require.Len(c.t, strings.Fields(keys), len(c.objects), "the objects on %s", h.name)
	}
	require.Subset(c.t, strings.Fields(c.desk.await("kubectl get configmaps -o name")), c.objects)
	c.t.Logf("one cluster of %d voters has all %d acknowledged objects", len(voters), len(c.objects))
}
