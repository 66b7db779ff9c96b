package kubeadm

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/e2e/harness"
)

const (
	etcdRelease = "3.6.17" // kubeadm 1.34 comes with 3.6
	patience    = 5 * time.Minute
)

// A network is a bridge in a namespace of its own. No link leaves it.
type network struct {
	t      *testing.T
	env    []string
	bridge *exec.Cmd
	hosts  []*host
}

// A host has its own network, processes and name, and its own /etc, /run, /var/lib and /var/log.
type host struct {
	*network
	name    string
	address string
	root    string // holds those directories
	init    *exec.Cmd
}

func newNetwork(t *testing.T) *network {
	tools := filepath.Join(harness.Root(), ".cache", "bin")
	kubeadm := filepath.Join(tools, "kubeadm")
	if _, err := os.Stat(kubeadm); err != nil || os.Geteuid() != 0 {
		t.Skip("this needs root, and: scripts/tools kubeadm")
	}
	path := []string{
		filepath.Join(harness.Root(), "e2e", "kubeadm", "testdata", "bin"),
		filepath.Dir(harness.Binary(t, etcdRelease)),
		filepath.Dir(harness.Etcdctl(t, etcdRelease)),
		filepath.Dir(harness.Raftguard(t)),
		tools, "/usr/sbin", "/usr/bin", "/sbin", "/bin",
	}
	n := &network{t: t, env: []string{"PATH=" + strings.Join(path, ":"), "REAL_KUBEADM=" + kubeadm}}
	n.bridge = n.start(syscall.CLONE_NEWNET, "ip link add bridge0 up type bridge && echo ready && read -r _")
	return n
}

// start runs a script in new namespaces until the test ends, and waits until it is ready.
func (n *network) start(namespaces uintptr, script string, args ...string) *exec.Cmd {
	cmd := exec.Command("sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Env = n.env
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces}
	input, err := cmd.StdinPipe() // closed even if the test is killed, which ends the script
	require.NoError(n.t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(n.t, err)
	require.NoError(n.t, cmd.Start())
	n.t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait() // it fails, since its input has ended
	})
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(n.t, err)
	require.Equal(n.t, "ready\n", line)
	return cmd
}

func (n *network) addHost(name string) *host {
	h := &host{network: n, name: name, root: n.t.TempDir()}
	h.init = n.start(syscall.CLONE_NEWNET|syscall.CLONE_NEWNS|syscall.CLONE_NEWUTS|syscall.CLONE_NEWPID, `exec boot "$@"`, name, h.root)
	n.hosts = append(n.hosts, h)
	n.t.Cleanup(h.showLogs)

	link := fmt.Sprintf("ip link add to-%s up master bridge0 type veth peer name eth0 netns %d", name, h.init.Process.Pid)
	cmd := exec.Command("nsenter", "--net", "--target", strconv.Itoa(n.bridge.Process.Pid), "sh", "-c", link)
	cmd.Env = n.env
	out, err := cmd.CombinedOutput()
	require.NoError(n.t, err, "%s", out)
	h.setAddress(fmt.Sprint("192.0.2.", len(n.hosts)))
	return h
}

// setAddress gives the host its only address, and a configuration of kubeadm that has it.
func (h *host) setAddress(address string) {
	h.address = address
	// kubeadm finds a host's address by its default route, which leads nowhere here.
	h.run("ip address flush dev eth0 && ip address add " + address + "/24 dev eth0 && ip link set eth0 up && ip route replace default dev eth0")
	config, err := os.ReadFile("testdata/kubeadm.yaml")
	require.NoError(h.t, err)
	h.writeFile("/etc/kubeadm.yaml", strings.Replace(string(config), "ADDRESS", address, 1))
}

func (h *host) writeFile(name, text string) {
	require.NoError(h.t, os.WriteFile(filepath.Join(h.root, name), []byte(text), 0o600))
}

// try runs a script on the host as an operator would, who answers "y" when asked.
func (h *host) try(script string, env ...string) (stdout string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "nsenter", "--net", "--mount", "--uts", "--pid", "--target", strconv.Itoa(h.init.Process.Pid),
		"sh", "-c", "cd || exit\n"+script)
	cmd.Env = append(append([]string{"HOME=" + h.root, "KUBECONFIG=/etc/kubernetes/admin.conf"}, h.env...), env...)
	cmd.Stdin = strings.NewReader("y\n")
	cmd.WaitDelay = time.Second
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NotContains(h.t, stderr.String(), "from the internet", "kubeadm must have no release to look up")
	if err != nil {
		err = fmt.Errorf("on %s: %s: %w\n%s%s", h.name, script, err, out, &stderr)
	}
	return string(out), err
}

func (h *host) run(script string, env ...string) string {
	h.t.Helper()
	out, err := h.try(script, env...)
	require.NoError(h.t, err)
	return out
}

// await runs a script until it succeeds.
func (h *host) await(script string) string {
	h.t.Helper()
	for start := time.Now(); ; time.Sleep(2 * time.Second) {
		out, err := h.try(script)
		if err == nil || time.Since(start) > patience {
			require.NoError(h.t, err)
			return out
		}
	}
}

func (h *host) showLogs() {
	if !h.t.Failed() {
		return
	}
	for _, pod := range []string{"etcd", "kube-apiserver"} {
		log, _ := os.ReadFile(filepath.Join(h.root, "var/log", pod+".log")) // a host that never joined has none
		h.t.Logf("the end of the log of %s on %s:\n%s", pod, h.name, log[max(0, len(log)-2000):])
	}
}
