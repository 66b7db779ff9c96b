package advice

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/release"
	"github.com/raftguard/raftguard/internal/text"
	"github.com/raftguard/raftguard/membership"
)

// A Method is how a new cluster is made from what is left of one.
type Method int

// The methods.
const (
	Force           Method = iota + 1 // a voter's log, without the other members
	RestoreDatabase                   // a member's database, without its log
	RestoreBackup                     // a snapshot that was saved earlier
)

// An Outage is what the steps back from lost quorum depend on.
type Outage struct {
	Method Method
	// Source is the member to start from. It is zero if none can be named yet.
	Source membership.Member
	// Release is the one that the source runs. If it is not known, the steps
	// warn of every release's traps.
	Release    release.Version
	Down       []membership.ID // the voters that are known to be down
	Alarms     []membership.Alarm
	HasLearner bool
}

// An instruction is a sentence, and the commands that carry it out. Both may
// hold the placeholders of [Tools.fill].
type instruction struct {
	when     func(Outage) bool // nil for always
	say      string
	commands []string
}

// A procedure is one platform's way back. recoverysteps.go has them all.
type procedure struct {
	dataDir string // ready for a shell
	ctl     string // etcdctl as it reaches the member on the same host, if that takes flags

	inspect []string      // the commands that write one member's report
	stop    []instruction // stop every member, and keep a copy of its data
	// start makes the cluster of one, by each method.
	start  map[Method][]instruction
	check  []instruction // nothing is wiped until these have passed
	rejoin []instruction
}

// Inspection returns the steps that find out how far the logs of some members
// go. why begins the first of them.
func (t Tools) Inspection(o Outage, why string) []string {
	p := t.procedure()
	where := "; on each host whose disk can be read, whether etcd runs there or not"
	switch t.Name {
	case Etcd, "":
		where += " (DATA_DIR is its --data-dir)"
	case Talos:
		where = "; for each NODE that answers"
	case Kubeadm, K3s, RKE2:
	}
	ask := "cat report-*.json | raftguard status --down " + joinIDs(o.Down)
	if t.Name != "" && t.Name != Etcd {
		ask += " --platform " + string(t.Name)
	}
	if o.Release.Has(release.Learners) { // the flag takes nothing before 3.4
		ask += " --etcd-version " + o.Release.String()
	}
	// The reports alone know nothing of what the members said.
	follow := "bring all the reports together, ask again, and follow that answer instead of this one"
	if o.Source.ID != 0 {
		follow += ", provided that the report of " + o.Source.String() + " is among them"
	}
	for _, a := range o.Alarms {
		if a.Type == membership.Corrupt && a.Member != 0 {
			follow += "; leave out that of " + a.Member.String() + ", which is corrupt"
		}
	}
	fill := t.fill(o)
	return []string{
		step(why+where, fill, p.inspect),
		step(follow, fill, []string{ask}),
	}
}

// LastResort returns the steps that make a new cluster of one, check it, and
// bring the other members back. A step is a sentence, and then its commands on
// lines of their own.
func (t Tools) LastResort(o Outage) []string {
	p := t.procedure()
	fill := t.fill(o)
	var steps []string
	for _, in := range slices.Concat(p.stop, p.start[o.Method], p.check, p.rejoin) {
		if in.when == nil || in.when(o) {
			steps = append(steps, step(fill.Replace(in.say), fill, in.commands))
		}
	}
	return steps
}

// step chains the commands, so that pasting them all stops at the first failure.
func step(sentence string, fill *strings.Replacer, commands []string) string {
	if len(commands) == 0 {
		return sentence
	}
	return sentence + ":\n" + fill.Replace(strings.Join(commands, " &&\n"))
}

func (t Tools) procedure() procedure { return procedures[cmp.Or(t.Name, Etcd)] }

// fill gives the placeholders their values. A Replacer makes one pass, so a
// name that looks like a placeholder stays as it is.
func (t Tools) fill(o Outage) *strings.Replacer {
	p := t.procedure()
	onHost := t
	onHost.Etcdctl = p.ctl
	source := o.Source.String()
	switch {
	case o.Method == RestoreBackup:
		source = "one voter"
	case o.Source.ID == 0:
		source = "the voter that raftguard then names"
	}
	return strings.NewReplacer(
		"{source}", source,
		"{node}", nodeOf(o.Source),
		"{dir}", p.dataDir,
		"{ctl}", onHost.Ctl(""),
		"{free space}", onHost.FreeSpace(),
		"{disarm}", onHost.Disarm(),
		"{restore}", t.restoreCommand(o, p.dataDir),
	)
}

// restoreCommand makes a data directory of one member, in dataDir/restored.
func (t Tools) restoreCommand(o Outage, dataDir string) string {
	command := "etcdutl"
	if o.Release.Known() && !o.Release.Has(release.Etcdutl) {
		command = "etcdctl"
	}
	command += " snapshot restore "
	if o.Method == RestoreBackup {
		command += `"${SNAPSHOT:?}"`
	} else {
		command += dataDir + "/member/snap/db --skip-hash-check" // only a saved snapshot ends with a hash
	}
	// The member takes its real name when it starts. The token gives the cluster
	// a new ID, so that it ignores old members that are still running.
	command += " --data-dir " + dataDir + `/restored --name restored --initial-cluster-token "restored-$(date +%s)"`

	urls := `"${PEER_URL:?}"`
	peers := "restored=" + urls
	if known := o.Source.PeerURLs; len(known) > 0 && !slices.ContainsFunc(known, func(u string) bool { return hostOf(u) == "" }) {
		urls = text.ShellQuote(strings.Join(known, ","))
		peers = text.ShellQuote("restored=" + strings.Join(known, ",restored="))
	}
	command += " --initial-cluster " + peers + " --initial-advertise-peer-urls " + urls

	// Kubernetes caches by revision, and misses changes if that goes back.
	isKubernetes := t.Name != "" && t.Name != Etcd
	if isKubernetes && (!o.Release.Known() || o.Release.Has(release.BumpsRevision)) {
		command += " --bump-revision 1000000000 --mark-compacted"
	}
	return command
}

// hostOf returns the host of a peer URL, or "" if that is no URL to put in a command.
func hostOf(peerURL string) string {
	parsed, err := url.Parse(peerURL)
	if err != nil || strings.ContainsFunc(peerURL, func(r rune) bool { return r == ',' || !strconv.IsPrint(r) }) {
		return ""
	}
	return parsed.Hostname()
}

// nodeOf returns a member's address for talosctl.
func nodeOf(m membership.Member) string {
	if len(m.PeerURLs) == 0 || hostOf(m.PeerURLs[0]) == "" {
		return `"${SOURCE_NODE:?}"`
	}
	return text.ShellQuote(hostOf(m.PeerURLs[0]))
}

func joinIDs(ids []membership.ID) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = id.String()
	}
	return strings.Join(texts, ",")
}
