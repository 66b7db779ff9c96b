package etcdview

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// A fieldsDoc is one response in the form of "-w fields": a header, which
// starts at ClusterID, and then members, a status or alarms. A result of
// "endpoint health" has no header.
type fieldsDoc struct {
	at      place
	values  map[string]string // the first of each key outside members
	members []*fieldsMember
	alarmed string // the MemberID before an AlarmType
	alarms  [][2]string
}

type fieldsMember struct {
	at place
	id string
	row
	named bool
}

var fieldPattern = regexp.MustCompile(`"([A-Z][A-Za-z]*)" +:(.*)$`)

func (s *scanner) fieldsLine(line string) bool {
	if !strings.Contains(line, `"`) {
		return false
	}
	parts := fieldPattern.FindStringSubmatch(line)
	if parts == nil {
		if s.fields != nil && line[0] == '"' {
			s.fail("this field is cut off; give the whole output")
		}
		return false
	}
	key, value := parts[1], strings.TrimSpace(parts[2])
	if strings.HasPrefix(value, `"`) {
		var err error
		if value, err = strconv.Unquote(value); err != nil {
			s.fail("this field is cut off; give the whole output")
		}
	}
	d := s.fields
	if d == nil || key == "ClusterID" || key == "Endpoint" && (d.has("Endpoint") || !d.has("RaftIndex")) {
		s.endBlocks()
		d = &fieldsDoc{at: s.at, values: map[string]string{}}
		s.fields = d
	}
	switch {
	case key == "ID":
		d.members = append(d.members, &fieldsMember{at: s.at, id: value})
	case key == "AlarmType":
		d.alarms = append(d.alarms, [2]string{d.alarmed, value})
	case len(d.members) > 0:
		s.memberField(d.members[len(d.members)-1], key, value)
	case key == "PeerURL" || key == "Name":
		s.fail("this member has no ID above it; %s", runList)
	case !d.has(key) && len(d.values) < 64:
		d.values[key] = value
	}
	if key == "MemberID" {
		d.alarmed = value
	}
	if len(d.members) > membership.MaxMembers || len(d.alarms) > most {
		s.fail(tooMany)
	}
	return true
}

func (d *fieldsDoc) has(key string) bool {
	_, ok := d.values[key]
	return ok
}

func (s *scanner) memberField(m *fieldsMember, key, value string) {
	switch key {
	case "Name":
		if m.named {
			s.fail("this member has no ID above it; %s", runList)
		}
		m.name, m.started, m.named = value, value != "", true
	case "PeerURL":
		m.peers = append(m.peers, value)
	case "ClientURL":
		m.clients = append(m.clients, value)
	case "IsLearner":
		learner, ok := parseBool(value)
		if m.role = roleOf(learner); !ok {
			s.fail("this field is cut off; give the whole output")
		}
	}
}

func (s *scanner) endFields() {
	d := s.fields
	if d == nil {
		return
	}
	s.fields = nil
	// IDs are decimal, or with --hex bare hex. One with a letter tells which.
	texts := []string{d.values["ClusterID"], d.values["MemberID"]}
	for _, m := range d.members {
		texts = append(texts, m.id)
	}
	ids := idReader{view: s.view, at: d.at, hex: hasHexLetter(texts...)}
	s.view.addClusterID(d.at, uint64(ids.read(d.values["ClusterID"])))

	for _, a := range d.alarms {
		s.view.addAlarm(d.at, ids.read(a[0]), a[1])
	}
	switch {
	case len(d.members) > 0:
		s.fieldsList(d, ids)
	case d.has("Health"):
		healthy, _ := parseBool(d.values["Health"])
		s.view.addHealth(d.at, d.values["Endpoint"], healthy, d.values["Error"])
	case d.has("Version") && d.has("MemberID") || d.has("Leader"):
		s.fieldsStatus(d, ids)
	}
}

func (s *scanner) fieldsList(d *fieldsDoc, ids idReader) {
	if !d.has("ClusterID") {
		s.view.fail(d.at, "the member list lacks its header, so members may be missing too; %s", runList)
	}
	l := newList(d.at)
	for _, m := range d.members {
		if !m.named || len(m.peers) == 0 || (m.role == 0) != (d.members[0].role == 0) || m.role == 0 && m.started && len(m.clients) == 0 {
			s.view.fail(m.at, "this member's fields are cut off; %s", runList)
		}
		m.row.id = ids.read(m.id)
		s.view.addRow(l, m.at, m.row)
	}
	s.view.addList(l)
}

func (s *scanner) fieldsStatus(d *fieldsDoc, ids idReader) {
	st := status{at: d.at, id: ids.read(d.values["MemberID"]), version: d.values["Version"]}
	var ok bool
	if st.index, ok = parseIndex(d.values["RaftIndex"]); !ok || !d.has("Leader") || !d.has("Endpoint") {
		s.view.fail(d.at, "this status is cut off; %s", runStatus)
	}
	ids.hex = hasHexLetter(d.values["Leader"]) // --hex leaves this one decimal
	st.leader = ids.read(d.values["Leader"])
	st.noLeader = st.leader == 0
	if learner, shown := parseBool(d.values["IsLearner"]); shown {
		st.role = roleOf(learner)
	}
	s.view.addStatus(st, d.values["Endpoint"], d.values["Errors"])
}

// An idReader reads the IDs of one document, which are all in one base.
type idReader struct {
	view *View
	at   place
	hex  bool
}

// read returns zero for an ID that is left out.
func (r idReader) read(text string) membership.ID {
	base := 10
	if r.hex {
		base = 16
	}
	n, err := strconv.ParseUint(text, base, 64)
	if err != nil && text != "" {
		r.view.fail(r.at, "an ID here is not a whole number of 64 bits; give etcdctl's output unedited")
	}
	return membership.ID(n)
}

func hasHexLetter(texts ...string) bool {
	return strings.ContainsAny(strings.Join(texts, ""), "abcdefABCDEF")
}
