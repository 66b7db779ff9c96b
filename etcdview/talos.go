package etcdview

import (
	"slices"
	"strings"
)

// A talosTable is the output of "talosctl etcd members", "status" or "alarm
// list". Its columns are parted by spaces alone, which pastes collapse, so a row
// is read word by word from its ID on.
type talosTable struct {
	kind     string // the heading that tells it apart
	node     bool   // a NODE column comes first
	learner  bool
	protocol bool
	lastNode string
}

const (
	talosMembers = "ID HOSTNAME PEER URLS CLIENT URLS"
	talosStatus  = "LEADER RAFT INDEX RAFT TERM RAFT APPLIED INDEX LEARNER"
	talosAlarms  = "MEMBER ALARM"
)

func talosHeader(line string) *talosTable {
	if !strings.Contains(line, "HOSTNAME") && !strings.Contains(line, "MEMBER") {
		return nil
	}
	words := strings.Join(strings.Fields(line), " ")
	for _, kind := range []string{talosMembers, talosStatus, talosAlarms} {
		if strings.Contains(words, kind) {
			return &talosTable{
				kind: kind, node: strings.Contains(words, "NODE "),
				learner: strings.Contains(words, "LEARNER"), protocol: strings.Contains(words, "LEARNER PROTOCOL STORAGE"),
			}
		}
	}
	return nil
}

func (s *scanner) talosLine(line string) bool {
	if t := talosHeader(line); t != nil {
		s.endBlocks()
		s.talos = t
		return true
	}
	t := s.talos
	if t == nil || strings.Contains(line, ", started,") || strings.Contains(line, ", unstarted,") {
		return false
	}
	words := strings.Fields(line)
	at := t.idIn(words)
	if at < 0 {
		if t.lastNode != "" && (words[0] == t.lastNode || s.unended && strings.HasPrefix(t.lastNode, line)) {
			s.fail("this row is cut off; give the whole output")
		}
		return false
	}
	if at > 0 {
		t.lastNode = words[at-1]
	}
	switch words = words[at:]; t.kind {
	case talosMembers:
		s.talosMember(words)
	case talosStatus:
		s.talosStatus(words)
	default:
		id, _ := parseHex(words[0])
		s.view.addAlarm(s.at, id, words[len(words)-1])
	}
	return true
}

// idIn returns where the ID is, or -1 if the words are no row. A prompt may
// come first, but a command that names an ID has no flag or URL right after it.
func (t *talosTable) idIn(words []string) int {
	usual := 0
	if t.node {
		usual = 1
	}
	if len(words) > usual {
		if _, ok := parseHex(words[usual]); ok && (isLongID(words[usual]) || slices.ContainsFunc(words, isBool)) {
			return usual
		}
	}
	if at := slices.IndexFunc(words, isLongID); at >= 0 && slices.ContainsFunc(words[at:], isBool) {
		return at
	}
	return -1
}

// talosMember reads: ID [HOSTNAME] PEERS [CLIENTS] [LEARNER].
func (s *scanner) talosMember(words []string) {
	var r row
	r.id, _ = parseHex(words[0])
	words, whole := words[1:], true
	if s.talos.learner {
		if whole = len(words) > 0 && isBool(words[len(words)-1]); whole {
			learner, _ := parseBool(words[len(words)-1])
			r.role, words = roleOf(learner), words[:len(words)-1]
		}
	}
	words = strings.Fields(strings.ReplaceAll(strings.Join(words, " "), ", ", ","))
	switch {
	case whole && len(words) == 3:
		r.name, r.started, r.peers, r.clients = words[0], true, strings.Split(words[1], ","), strings.Split(words[2], ",")
	case whole && len(words) == 2 && r.role != 0 && !strings.Contains(words[0], "://"):
		r.name, r.started, r.peers = words[0], true, strings.Split(words[1], ",")
	case whole && len(words) == 1 && strings.Contains(words[0], "://"):
		r.peers = strings.Split(words[0], ",")
	default:
		s.fail("this member's row is cut off, or has something after it; run: talosctl etcd members")
	}
	s.addMember("talos", r)
}

// talosStatus reads: MEMBER sizes... LEADER INDEX TERM APPLIED LEARNER [PROTOCOL STORAGE] errors...
func (s *scanner) talosStatus(words []string) {
	st := status{at: s.at}
	st.id, _ = parseHex(words[0])
	flag := slices.IndexFunc(words, isBool)
	var okLeader, okIndex bool
	if flag > 4 {
		st.leader, okLeader = parseHex(words[flag-4])
		st.index, okIndex = parseIndex(words[flag-3])
	}
	if !okLeader || !okIndex {
		s.fail("this status row is cut off, or its leader or index cannot be read; run: talosctl etcd status")
		return
	}
	learner, _ := parseBool(words[flag])
	st.role, st.noLeader = roleOf(learner), st.leader == 0
	rest := words[flag+1:]
	for n := 0; s.talos.protocol && n < 2 && len(rest) > 0 && versionPattern.MatchString(rest[0]); n++ {
		if n == 0 {
			st.version = rest[0]
		}
		rest = rest[1:]
	}
	s.view.addStatus(st, "", strings.Join(rest, " "))
}
