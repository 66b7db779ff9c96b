package etcdview

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// A number is a JSON number, or a string in its place: the gateway quotes
// decimal, and --hex quotes hex.
type number struct {
	text   string
	quoted bool
}

func (n *number) UnmarshalJSON(data []byte) error {
	if string(data) != "null" {
		n.text, n.quoted = string(bytes.Trim(data, `"`)), data[0] == '"'
	}
	return nil
}

// An object has the keys of every JSON object that etcd writes. Which are set
// tells what it is. Keys match in any case, which covers "id" and "clientURLS".
type object struct {
	Header *struct {
		ClusterID number `json:"cluster_id"`
		MemberID  number `json:"member_id"`
		RaftTerm  number `json:"raft_term"`
	}
	Members []object
	Alarms  []struct{ MemberID, Alarm number }

	// A member.
	ID                   number
	Name                 string
	PeerURLs, ClientURLs []string
	IsLearner            bool

	// A status, bare or under Status.
	Version           number
	Leader, RaftIndex number
	RaftAppliedIndex  number
	Errors            []string

	Endpoint string
	Status   *object
	Health   *bool
	Error    string
}

// document reads one JSON value, and reports whether its form is known.
func (s *scanner) document(doc string) bool {
	data := []byte(doc)
	if doc[0] == '[' {
		var list []object
		return json.Unmarshal(data, &list) == nil && s.jsonList(list)
	}
	if snapshot := snapshotIn(data); snapshot != nil {
		s.addSnapshot(snapshot)
		return true
	}
	var o object
	return json.Unmarshal(data, &o) == nil && s.jsonObject(&o)
}

// snapshotIn returns data if it is a snapshot, right or wrong, or the snapshot
// in the result of "raftguard status --json".
func snapshotIn(data []byte) []byte {
	var o struct{ Header, Version, Members, Cluster, Counts json.RawMessage }
	switch {
	case json.Unmarshal(data, &o) != nil || o.Header != nil:
		return nil
	case o.Cluster != nil && o.Counts != nil:
		return o.Cluster
	case o.Members != nil && (o.Version != nil || bytes.Contains(o.Members, []byte(`"role"`))):
		return data
	case o.Version != nil && o.Version[0] >= '0' && o.Version[0] <= '9':
		return data
	}
	return nil
}

func (s *scanner) addSnapshot(data []byte) {
	var c membership.Cluster
	if err := c.UnmarshalJSON(data); err != nil {
		s.fail("%v", err)
		return
	}
	v := s.view
	if v.snapshot == nil {
		v.snapshot, v.snapshotAt = &c, s.at
		return
	}
	first, _ := v.snapshot.MarshalJSON()
	if second, _ := c.MarshalJSON(); !bytes.Equal(first, second) {
		s.fail("this snapshot differs from the one at %v; give only one", v.snapshotAt)
	}
}

func (s *scanner) jsonList(list []object) bool {
	if slices.ContainsFunc(list, func(o object) bool { return o.PeerURLs != nil }) {
		return s.jsonObject(&object{Members: list}) // a peer's /members
	}
	for i := range list {
		if !s.jsonObject(&list[i]) {
			return false
		}
	}
	return true
}

func (s *scanner) jsonObject(o *object) bool {
	switch {
	case o.Members != nil:
		s.jsonMembers(o)
	case o.Status != nil && o.Status.Header != nil:
		s.jsonStatus(o.Status, o.Endpoint)
	case o.Header != nil && o.Version.text != "":
		s.jsonStatus(o, "")
	case o.Health != nil && o.Endpoint != "":
		s.view.addHealth(s.at, o.Endpoint, *o.Health, o.Error)
	case o.Header != nil || o.Alarms != nil:
		ids := s.idsOf(o)
		for _, a := range o.Alarms {
			s.view.addAlarm(s.at, ids.read(a.MemberID.text), a.Alarm.text)
		}
	default:
		return false
	}
	return true
}

// idsOf chooses the base of a document's IDs, and adds its cluster ID.
func (s *scanner) idsOf(o *object) idReader {
	var all []number
	if o.Header != nil {
		all = append(all, o.Header.ClusterID, o.Header.MemberID)
	}
	for i := range o.Members {
		all = append(all, o.Members[i].ID)
	}
	for _, a := range o.Alarms {
		all = append(all, a.MemberID)
	}
	some := func(match func(number) bool) bool { return slices.ContainsFunc(all, match) }

	ids := idReader{view: s.view, at: s.at}
	switch {
	case rounded(all):
		s.fail("the IDs here were rounded, as old jq and JavaScript do to large numbers; give etcdctl's output unedited")
	case some(func(n number) bool { return n.quoted && hasHexLetter(n.text) }):
		ids.hex = true
	case !some(func(n number) bool { return n.quoted && len(n.text) > 1 }), some(func(n number) bool { return len(n.text) > 16 }):
	case o.Header != nil && o.Header.RaftTerm.text != "":
		ids.hex = !o.Header.RaftTerm.quoted // the gateway quotes every number
	default:
		s.fail("the IDs here may be decimal or hex; %s", runList)
	}
	if o.Header != nil {
		s.view.addClusterID(s.at, uint64(ids.read(o.Header.ClusterID.text)))
	}
	return ids
}

// rounded reports whether the large numbers are all what a float64 prints. By
// chance, about one ID in a few hundred is.
func rounded(all []number) bool {
	large := map[string]bool{}
	for _, n := range all {
		if f, err := strconv.ParseFloat(n.text, 64); err == nil && !n.quoted && f > 1<<57 {
			if strconv.FormatFloat(f, 'f', -1, 64) != n.text && !strings.Contains(n.text, "e") {
				return false
			}
			large[n.text] = true
		}
	}
	return len(large) > 1
}

func (s *scanner) jsonMembers(o *object) {
	s.endBlocks()
	ids, l := s.idsOf(o), newList(s.at)
	// JSON leaves out a false flag, so only a true one shows that hex kept it.
	// Hex with no header is the v2 API's, which has no flag.
	flagged := !ids.hex || slices.ContainsFunc(o.Members, func(m object) bool { return m.IsLearner })
	l.hex = !flagged && o.Header != nil
	for i := 0; i < len(o.Members) && s.view.err == nil; i++ {
		m := &o.Members[i]
		r := row{id: ids.read(m.ID.text), name: m.Name, started: m.Name != "", peers: m.PeerURLs, clients: m.ClientURLs}
		if flagged {
			r.role = roleOf(m.IsLearner)
		}
		s.view.addRow(l, s.at, r)
	}
	s.view.addList(l)
}

func (s *scanner) jsonStatus(o *object, url string) {
	ids := s.idsOf(o)
	st := status{at: s.at, id: ids.read(o.Header.MemberID.text), version: o.Version.text}
	ids.hex = ids.hex && o.Leader.quoted
	st.leader = ids.read(o.Leader.text)
	st.noLeader = st.leader == 0
	if index, ok := parseIndex(o.RaftIndex.text); ok {
		st.index = index
	}
	if o.IsLearner || o.RaftAppliedIndex.text != "" { // both came with 3.4
		st.role = roleOf(o.IsLearner)
	}
	s.view.addStatus(st, url, strings.Join(o.Errors, ", "))
}
