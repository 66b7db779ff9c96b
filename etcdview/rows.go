package etcdview

import (
	"regexp"
	"strings"
)

// A rowRun is a member list that is being read row by row.
type rowRun struct {
	list *memberList
	form string
	last row
	gap  int // blank lines between its first two rows
}

// addMember adds a row to the list being read, or starts the next list. A list
// that is wrongly split is an error later on, whereas two that are wrongly
// joined would be a wrong cluster.
func (s *scanner) addMember(form string, r row) {
	if run := s.rows; run != nil {
		// etcd sorts by ID, and some pastes are double-spaced.
		continues := s.blanks == 0 || len(run.list.rows) == 1 || s.blanks == run.gap || r.id > run.last.id
		if run.form != form || run.list.rows[r.id] != nil && s.repeats(run, r) || !continues {
			s.endRows()
		} else if (r.role == 0) != (run.last.role == 0) {
			s.fail("this row or the one before is cut off: only one has the learner flag; %s", runList)
		}
	}
	if s.rows == nil {
		s.rows = &rowRun{list: newList(s.at), form: form}
	}
	if len(s.rows.list.rows) == 1 {
		s.rows.gap = s.blanks
	}
	s.view.addRow(s.rows.list, s.at, r)
	s.rows.last = r
}

// repeats tells the start of another list from a duplicate ID within one.
func (s *scanner) repeats(run *rowRun, r row) bool {
	first := run.list.rows[r.id]
	return s.blanks > 0 || first.name == r.name || !first.started
}

func (s *scanner) endRows() {
	if s.rows != nil {
		s.view.addList(s.rows.list)
		s.rows = nil
	}
}

var (
	memberStart = regexp.MustCompile(`(?:^|[\s#$%>|'"\]])([0-9a-fA-F]{1,16}) *([,|]) *(started|unstarted) *[,|]`)
	endsInPort  = regexp.MustCompile(`:[\dxX*]+/?$`)
)

// memberLine reads a row of "member list" in the simple form: ID, state, name,
// peer URLs, client URLs and, from 3.4, the learner flag.
func (s *scanner) memberLine(line string) bool {
	if !strings.Contains(line, "started") {
		return false
	}
	at := memberStart.FindStringSubmatchIndex(line)
	if at == nil || line[at[4]] != ',' {
		return false
	}
	s.endTable()
	s.endFields()
	r := row{started: line[at[6]:at[7]] == "started"}
	r.id, _ = parseHex(line[at[2]:at[3]])
	rest := line[at[1]:]

	// The fields are parted by a comma and a space, the URLs of one by a comma alone.
	separator := ", "
	if line[at[4]+1] != ' ' {
		separator = ","
	}
	fields := splitTrim(rest+" ", separator)
	if n := len(fields); n >= 4 && isBool(fields[n-1]) {
		learner, _ := parseBool(fields[n-1])
		r.role, fields = roleOf(learner), fields[:n-1]
	}
	n := len(fields)
	name := strings.Join(fields[:max(n-2, 0)], ", ")
	switch {
	case n < 3, r.role == 0 && (n > 3 || !wholeURLs(fields[2], r.started)):
		s.fail("this member's row is cut off, or has something after it; %s", runList)
	case n > 3 && (strings.Contains(name, "://") || strings.Contains(name, "started")), strings.Contains(line[:at[2]], "started,"):
		s.fail("this row's fields cannot be told apart, or two rows share the line; %s", runList)
	default:
		r.name, r.peers, r.clients = name, strings.Split(fields[n-2], ","), strings.Split(fields[n-1], ",")
		s.addMember("simple", r)
	}
	return true
}

// wholeURLs reports whether the last field of a row of 3.3 is all there.
func wholeURLs(field string, started bool) bool {
	if field == "" {
		return !started
	}
	redacted := strings.ContainsAny(field[len(field)-1:], ">]*")
	return redacted || endsInPort.MatchString(field)
}

var v2Start = regexp.MustCompile(`(?:^|[\s#$%>])([0-9a-f]{1,16})(\[unstarted\])?: +(name|peerURLs)=`)

// v2Line reads a row of the v2 API's member list.
func (s *scanner) v2Line(line string) bool {
	if !strings.Contains(line, "name=") && !strings.Contains(line, "peerURLs=") {
		return false
	}
	at := v2Start.FindStringSubmatchIndex(line)
	if at == nil || s.rows == nil && !strings.Contains(line, "peerURLs=") && at[3]-at[2] < 12 {
		return false
	}
	r := row{started: at[4] < 0}
	r.id, _ = parseHex(line[at[2]:at[3]])
	rest, leads, _ := strings.Cut(line[at[6]:], "isLeader=")
	rest, clients, hasClients := strings.Cut(rest, "clientURLs=")
	name, peers, hasPeers := strings.Cut(rest, "peerURLs=")
	r.name = strings.TrimSpace(strings.TrimPrefix(name, "name="))
	r.peers, r.clients = strings.Split(peers, ","), strings.Split(clients, ",")
	leader, whole := parseBool(leads)
	if leads == "" { // etcdctl 2.2 and older do not say who leads
		whole = hasClients && wholeURLs(strings.TrimSpace(clients), true) || !r.started && wholeURLs(peers, true)
	}
	if !hasPeers || !whole {
		s.fail("this member's row is cut off; %s", runList)
	}
	s.addMember("v2", r)
	if leader {
		s.view.addStatus(status{at: s.at, id: r.id, leader: r.id, hearsay: true}, "", "")
	}
	return true
}

var eventPattern = regexp.MustCompile(`Member +([0-9a-f]{1,16}) (added|promoted|removed) (?:to|in|from) cluster +([0-9a-f]{1,16})\b`)

func (s *scanner) eventLine(line string) bool {
	parts := eventPattern.FindStringSubmatch(line)
	if parts == nil {
		return false
	}
	id, _ := parseHex(parts[1])
	s.view.saw(s.at)
	s.view.events[id] = event{at: s.at, verb: parts[2]}
	return true
}
