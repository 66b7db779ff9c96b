package advice

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/internal/standin"
	"github.com/raftguard/raftguard/internal/text"
	"github.com/raftguard/raftguard/membership"
)

// Addresses say where a step's requests can go. With the zero Addresses, they go
// to the endpoints of the [Tools].
type Addresses struct {
	// ClientURL has one client URL for each member of which one is known.
	ClientURL map[membership.ID]string
	// Via gets the requests that any voter takes. Zero means the leader.
	Via membership.ID
}

// A command reads from a variable what the plan cannot know, and fails if that
// is not set.
const (
	newIDVariable   = `"${NEW_ID:?}"`
	peerURLVariable = `"${PEER_URL:?}"`
	leaderVariable  = `"${LEADER_ENDPOINT:?}"`
	nodeVariable    = `"${NODE:?}"`
)

var wordInBraces = regexp.MustCompile(`\{[a-z-]+\}`)

// fillCommand returns the command, or "" if it cannot be given. All words are
// replaced in one pass, so braces in a member's name stay as they are.
func (t Tools) fillCommand(template string, s Step, to Addresses) string {
	// A command that waits asks several members. It is given only if this run
	// has reached the cluster itself, and so knows how to get in.
	waits := strings.Contains(template, "{to-all-")
	if waits && (len(t.Endpoints) == 0 || len(to.known(s.upVoters())) == 0) {
		return ""
	}
	if strings.Contains(template, "{to-all-voters}") && sendToAllVoters(s, to) == "" {
		return ""
	}
	return wordInBraces.ReplaceAllStringFunc(template, func(word string) string { return t.commandWord(word, s, to) })
}

// commandWord returns the value of a word in a command, ready for a shell.
func (t Tools) commandWord(word string, s Step, to Addresses) string {
	switch word {
	case "{etcdctl}":
		return cmp.Or(t.Etcdctl, "etcdctl")
	case "{raftguard}":
		// It takes etcdctl's flags and variables.
		return strings.Replace(cmp.Or(t.Etcdctl, "etcdctl"), "etcdctl", "raftguard", 1)
	case "{to-voter}":
		return t.sendTo(s.receivers(to.Via)[:1], s, to)
	case "{to-leader}":
		// A follower refuses move-leader. It relays a promotion, but on older
		// releases that times out if auth is on.
		return t.sendTo(s.receivers(0), s, to)
	case "{to-all-voters}":
		return sendToAllVoters(s, to)
	case "{to-all-members}":
		return endpointsFlag(to.known(s.Before.Members()))
	case "{id}":
		return t.memberID(s, to)
	case "{name-or-id}":
		if s.Member.ID == 0 && s.hasOwnName() {
			return text.ShellQuote(s.Member.Name)
		}
		return t.memberID(s, to)
	case "{add-arguments}":
		return addArguments(s.Member, t.commandWord("{to-voter}", s, to))
	case "{peer-urls}":
		return text.ShellQuote(strings.Join(s.Member.PeerURLs, ","))
	case "{seconds}":
		return fmt.Sprintf("%g", s.Pause.Seconds())
	case "{node}":
		return text.ShellQuote(s.nodeName())
	case "{host}":
		return talosNodeOf(s.Member)
	case "{leader-host}":
		return talosNodeOf(s.receivers(0)[0])
	}
	return word
}

// receivers returns the members to send the step's request to: via if it is
// given, or else the leader. If the leader is not known or is down, it returns
// the up voters, the step's own member last. It never returns a learner that was
// not asked for, or a member that an earlier step removed.
//
// There is always one, if only the zero Member.
func (s Step) receivers(via membership.ID) []membership.Member {
	leader, _ := s.Before.Leader()
	if m, found := s.Before.Member(cmp.Or(via, leader)); found && m.Presence() != membership.Down {
		return []membership.Member{m}
	}
	voters := slices.DeleteFunc(s.upVoters(), func(m membership.Member) bool { return m.ID == s.Member.ID })
	own := s.listed()
	if len(voters) == 0 || own.Role.Votes() && own.Presence() == membership.Up {
		voters = append(voters, own)
	}
	return voters
}

func (s Step) upVoters() []membership.Member {
	return slices.DeleteFunc(s.Before.Members(), func(m membership.Member) bool {
		return !m.Role.Votes() || m.Presence() != membership.Up
	})
}

// known returns the client URLs of those members that have one.
func (to Addresses) known(members []membership.Member) []string {
	var urls []string
	for _, m := range members {
		if to.ClientURL[m.ID] != "" {
			urls = append(urls, to.ClientURL[m.ID])
		}
	}
	return urls
}

// sendTo returns the flag that sends a request to the given members, after a space.
func (t Tools) sendTo(members []membership.Member, s Step, to Addresses) string {
	if len(to.ClientURL) == 0 {
		return endpointsFlag(t.Endpoints)
	}
	if urls := to.known(members); len(urls) > 0 {
		return endpointsFlag(urls)
	}
	// The leader is a member that the plan has added or moved.
	return " --endpoints=" + cmp.Or(t.lookUp(members[0], "awk -F', ' '{print $5}'", s, to), leaderVariable)
}

// sendToAllVoters returns the flags that make a check of health ask every up voter
// and nobody else, or "" if there are none that do.
func sendToAllVoters(s Step, to Addresses) string {
	voters := s.upVoters()
	urls := to.known(voters)
	switch len(voters) {
	case len(urls):
		return endpointsFlag(urls)
	case len(s.Before.Members()):
		// Some are newcomers, whose addresses etcdctl can look up. With a learner
		// or a dead member in the list, the check would then fail.
		return " --cluster" + endpointsFlag(urls)
	}
	return ""
}

// endpointsFlag returns the flag after a space, or "" if there are no URLs.
func endpointsFlag(urls []string) string {
	if len(urls) == 0 {
		return ""
	}
	return " --endpoints=" + text.ShellQuote(strings.Join(urls, ","))
}

// memberID returns the ID of the step's member. A newcomer's is looked up when
// the command runs, if there is a voter to ask.
func (t Tools) memberID(s Step, to Addresses) string {
	if s.Member.ID != 0 {
		return s.Member.ID.String()
	}
	return cmp.Or(t.lookUp(s.Member, "cut -d, -f1", s, to), newIDVariable)
}

// lookUp returns a shell word that finds m in the member list by its peer URL,
// and passes that line through a filter. It returns "" if m has no peer URL, or
// if there is no voter to ask.
func (t Tools) lookUp(m membership.Member, filter string, s Step, to Addresses) string {
	// The leader comes first, because its list is never behind.
	urls := to.known(append(s.receivers(0), s.upVoters()...))
	if len(urls) == 0 || len(m.PeerURLs) == 0 {
		return ""
	}
	// In the list a comma follows each peer URL, which tells port 2380 from 23801.
	return fmt.Sprintf(`"$(%s | grep -F -e %s | %s)"`, t.At(urls[0]).Ctl("member list"), text.ShellQuote(m.PeerURLs[0]+","), filter)
}

// hasOwnName reports whether a newcomer's name can stand for it in a command.
func (s Step) hasOwnName() bool {
	name := s.Member.Name
	for _, m := range s.Before.Members() {
		if !standin.Is(m.ID) && (m.Name == name || m.ID.String() == name) {
			return false
		}
	}
	return name != "" && !strings.HasPrefix(name, "-")
}

// addArguments returns what follows "member add". A name that looks like a flag
// comes last, after "--".
func addArguments(m membership.Member, endpoints string) string {
	urls := peerURLVariable
	if len(m.PeerURLs) > 0 {
		urls = text.ShellQuote(strings.Join(m.PeerURLs, ","))
	}
	name := text.ShellQuote(cmp.Or(m.Name, "new"))
	flags := "--learner --peer-urls=" + urls + endpoints
	if strings.HasPrefix(m.Name, "-") {
		return flags + " -- " + name
	}
	return name + " " + flags
}

// k3sMemberName matches the name that k3s and RKE2 give a member: its node's
// name, and eight hex digits.
var k3sMemberName = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*)-[0-9a-f]{8}$`)

// nodeName returns the Kubernetes node of the step's member, on k3s or RKE2. It
// returns "" if the member has no name that could be a node's, or if another
// member has the same node, as after a server was set up again.
func (s Step) nodeName() string {
	node := kubernetesNodeOf(s.Member)
	for _, m := range s.Before.Members() {
		if m.ID != s.Member.ID && kubernetesNodeOf(m) == node {
			return ""
		}
	}
	if strings.HasPrefix(node, "-") {
		return ""
	}
	return node
}

func kubernetesNodeOf(m membership.Member) string {
	if match := k3sMemberName.FindStringSubmatch(m.Name); match != nil {
		return match[1]
	}
	return m.Name
}

// talosNodeOf returns the host of a member's first peer URL, ready for a shell.
func talosNodeOf(m membership.Member) string {
	if len(m.PeerURLs) == 0 || hostOf(m.PeerURLs[0]) == "" {
		return nodeVariable
	}
	return text.ShellQuote(hostOf(m.PeerURLs[0]))
}
