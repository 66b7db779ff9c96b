package etcdview

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// A status is what a member said of itself.
type status struct {
	at       place
	id       membership.ID
	version  string
	role     membership.Role // zero if not shown
	index    membership.Index
	leader   membership.ID // zero if it names none
	led      bool          // it has a leader, named or not
	noLeader bool
	troubled bool // it reports an error that is not known here
	hearsay  bool // another member said this of it: no sign of life
}

// A contact is what came of calling one endpoint.
type contact struct {
	ids      []membership.ID // that answered there: the first two
	answered *place
	healthy  bool // a read through raft succeeded
	silent   *place
	barred   *place // a login or certificate error, or one not known here
}

// An endpoint is a client URL, in the form in which two are compared.
type endpoint struct{ scheme, host string }

func endpointOf(url string) endpoint {
	url = strings.ToLower(strings.TrimRight(url, "/"))
	if scheme, host, ok := strings.Cut(url, "://"); ok {
		return endpoint{scheme, host}
	}
	return endpoint{host: url}
}

// most bounds what is kept of things that are not members.
const most = 16 * membership.MaxMembers

// saw notes that there is evidence other than a snapshot.
func (v *View) saw(at place) {
	if v.evidenceAt == nil {
		v.evidenceAt = &at
		v.statuses, v.endpoints = map[membership.ID]*status{}, map[endpoint]*contact{}
		v.alarms, v.events = map[membership.Alarm]bool{}, map[membership.ID]event{}
	}
	if len(v.statuses) > membership.MaxMembers || max(len(v.endpoints), len(v.alarms), len(v.events)) > most {
		v.fail(at, tooMany)
	}
}

func (v *View) addClusterID(at place, id uint64) {
	switch {
	case id == 0:
	case v.cluster == 0:
		v.cluster, v.clusterAt = id, at
	case v.cluster != id:
		v.fail(at, "there are two cluster IDs: %x here, and %x at %v; %s", id, v.cluster, v.clusterAt, runBoth)
	}
}

func (v *View) contact(at place, url string) *contact {
	v.saw(at)
	key := endpointOf(url)
	if v.endpoints[key] == nil {
		v.endpoints[key] = &contact{}
	}
	return v.endpoints[key]
}

// addStatus adds a member's answer, and the errors that it listed.
func (v *View) addStatus(s status, url, errors string) {
	v.saw(s.at)
	if s.id == 0 {
		v.fail(s.at, "a status has no member ID; %s", runStatus)
	}
	if url != "" {
		c := v.contact(s.at, url)
		if c.answered = cmp.Or(c.answered, &s.at); len(c.ids) < 2 && !slices.Contains(c.ids, s.id) {
			c.ids = append(c.ids, s.id)
		}
	}
	rest, found := cutAll(v.takeAlarms(s.at, errors), "etcdserver: no leader")
	s.noLeader = s.noLeader || found
	s.troubled = strings.Trim(rest, " ,[]") != ""
	s.led = s.leader != 0 || s.led && !s.noLeader && !s.troubled
	if !versionPattern.MatchString(s.version) {
		s.version = ""
	}

	old := v.statuses[s.id]
	switch {
	case old == nil:
		v.statuses[s.id] = &s
	case old.leader != 0 && s.leader != 0 && old.leader != s.leader:
		v.fail(s.at, twoLeaders, s.leader, old.leader, old.at)
	case old.led && s.noLeader || old.noLeader && s.led:
		v.fail(s.at, "%v has a leader in one status and none in another (%v); keep only the latest", s.id, old.at)
	case old.role != 0 && s.role != 0 && old.role != s.role:
		v.fail(s.at, "%v is a learner in one status and a voter in another (%v); keep only the latest", s.id, old.at)
	default:
		old.absorb(s)
	}
}

const twoLeaders = "there are two leaders: %v here, and %v at %v; unless this was an election, " +
	"the members are in two clusters; " + runStatus

func (s *status) absorb(other status) {
	// An index only grows, so the higher is the later.
	a, _ := s.index.Value()
	if b, known := other.index.Value(); known && b >= a {
		s.index = other.index
	}
	s.version, s.role, s.leader = cmp.Or(other.version, s.version), cmp.Or(s.role, other.role), cmp.Or(s.leader, other.leader)
	s.led, s.noLeader, s.troubled = s.led || other.led, s.noLeader || other.noLeader, s.troubled || other.troubled
	s.hearsay = s.hearsay && other.hearsay
}

var (
	versionPattern = regexp.MustCompile(`^v?\d{1,4}\.\d{1,4}\.\d{1,4}[\w.+~-]{0,40}$`)
	alarmPattern   = regexp.MustCompile(`(?:memberID: ?(\d+)\s+)?alarm: ?([A-Z][A-Z_]*)\b`)
)

func cutAll(s, part string) (rest string, found bool) {
	return strings.ReplaceAll(s, part, ""), strings.Contains(s, part)
}

// takeAlarms adds the alarms in text, and returns the rest of it.
func (v *View) takeAlarms(at place, text string) string {
	if !strings.Contains(text, "alarm:") {
		return text
	}
	return alarmPattern.ReplaceAllStringFunc(text, func(match string) string {
		parts := alarmPattern.FindStringSubmatch(match)
		id, err := strconv.ParseUint(cmp.Or(parts[1], "0"), 10, 64)
		if err != nil {
			v.fail(at, "an alarm's member ID is out of range; run: etcdctl alarm list")
		}
		v.addAlarm(at, membership.ID(id), parts[2])
		return ""
	})
}

// addAlarm takes a type by its name or its number.
func (v *View) addAlarm(at place, member membership.ID, kind string) {
	v.saw(at)
	t := membership.AlarmType(kind)
	switch {
	case kind == "" || kind == "0" || kind == "NONE":
		return
	case kind == "1":
		t = membership.NoSpace
	case kind == "2":
		t = membership.Corrupt
	case cutShort(t, membership.NoSpace), cutShort(t, membership.Corrupt):
		v.fail(at, "an alarm is cut off; run: etcdctl alarm list")
	}
	v.alarms[membership.Alarm{Member: member, Type: t}] = true
}

func cutShort(seen, whole membership.AlarmType) bool {
	return seen != whole && strings.HasPrefix(string(whole), string(seen))
}

// addHealth adds one result of "endpoint health". Unhealthy is not down: a live
// learner fails it, and so does everyone when there is no quorum.
func (v *View) addHealth(at place, url string, healthy bool, cause string) {
	c := v.contact(at, url)
	if _, alarms, ok := strings.Cut(cause, "Active Alarm(s):"); ok {
		healthy = true // etcdctl looks at alarms only once its read has succeeded
		for _, t := range []membership.AlarmType{membership.NoSpace, membership.Corrupt} {
			if strings.Contains(alarms, string(t)) {
				v.addAlarm(at, 0, string(t))
			}
		}
	}
	if healthy {
		c.healthy, c.answered = true, cmp.Or(c.answered, &at)
	}
}

// addFailure adds a status call that failed. The cause decides whether that
// says anything about the member.
func (v *View) addFailure(at place, url, cause string) {
	c := v.contact(at, url)
	if barred(cause) || !containsAny(strings.ToLower(cause), silences) {
		c.barred = cmp.Or(c.barred, &at)
	} else {
		c.silent = cmp.Or(c.silent, &at)
	}
}

var (
	// barriers are errors that lie with the caller, or that only a live server gives.
	barriers = []string{
		"x509:", "tls:", "certificate", "authentication", "permission denied", "permissiondenied", "unauthenticated",
		"user name", "auth token", "server preface", "not supported for learner", "too many requests", "context canceled",
	}
	silences = []string{
		"deadline exceeded", "connection refused", "actively refused", "no route to host", "unreachable",
		"i/o timeout", "timed out", "host is down", "server stopped",
	}
)

func barred(cause string) bool {
	// A frozen server accepts the connection, and then lets the handshake time out.
	cause = strings.ToLower(cause)
	frozen := strings.Contains(cause, "handshake failed: context deadline exceeded") ||
		strings.Contains(cause, "server preface") && strings.Contains(cause, "i/o timeout")
	return !frozen && containsAny(cause, barriers)
}

func containsAny(s string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

func sortedKeys[V any](m map[membership.ID]V) []membership.ID { return slices.Sorted(maps.Keys(m)) }
