package read

import (
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/moment"
	"github.com/raftguard/raftguard/membership"
)

// readServerMessage reads what etcd itself logs. JSON has the details in fields,
// and text has them in the message.
func readServerMessage(r record, e *moment.LogEvent) bool {
	*e = moment.LogEvent{}
	if r.fields != "" {
		return readJSONMessage(r, e)
	}
	return readTextMessage(r.message, e)
}

// A jsonMessage says how to read the fields of one of the JSON log's messages.
type jsonMessage struct {
	kind    moment.LogKind
	peerKey string // the field with the other member's ID, if there is one
	more    func(fields string, e *moment.LogEvent)
}

const (
	remotePeer     = `"remote-peer-id":"`
	removedForGood = "the member has been permanently removed from the cluster"
)

var jsonMessages = map[string]jsonMessage{
	"starting an etcd server": {kind: moment.Introduced, more: readIntroduction},
	"starting etcd server":    {kind: moment.Introduced, more: readIntroduction},
	"starting local member":   {kind: moment.StartedAfresh, more: readClusterID},
	"restarting local member": {kind: moment.Restarted, more: readClusterID},
	"forcing restart member":  {kind: moment.Restarted, more: readClusterID},

	// A member publishes its name through raft, once it has applied its own log.
	"published local member to cluster through raft":         {kind: moment.Published, more: readAttributes},
	"failed to publish local member to cluster through raft": {kind: moment.PublishFailed, more: readAttributes},

	"closing etcd server":                                          {kind: moment.Stopped},
	"closed etcd server":                                           {kind: moment.Stopped},
	"received signal; shutting down":                               {kind: moment.Stopped},
	"stopped publish because server is stopping":                   {kind: moment.Stopped},
	"server has stopped; stopping cluster version's monitor":       {kind: moment.Stopped},
	"skipped leadership transfer; local server is not leader":      {kind: moment.Stopped},
	"skipped leadership transfer for single voting member cluster": {kind: moment.Stopped},

	"data-dir used by this member must be removed": {kind: moment.WasRemoved},
	"serving /health false; no leader":             {kind: moment.LostLeader},

	"added member":                      {kind: moment.MemberAdded, peerKey: `"added-peer-id":"`, more: readMember},
	"recovered/added member from store": {kind: moment.MemberStored, peerKey: `"recovered-remote-peer-id":"`, more: readMember},
	"removed member":                    {kind: moment.MemberRemoved, peerKey: `"removed-remote-peer-id":"`},

	"peer became active": {kind: moment.PeerActive, peerKey: `"peer-id":"`},
	"peer became inactive (message send to peer failed)": {kind: moment.PeerFailed, peerKey: `"peer-id":"`, more: readCause},
	"failed to reach the peer URL":                       {kind: moment.PeerFailed, peerKey: `"remote-member-id":"`, more: readCause},
	"prober detected unhealthy status":                   {kind: moment.ProbeFailed, peerKey: remotePeer, more: readCause},

	"request sent was ignored by remote peer due to cluster ID mismatch": {kind: moment.OtherCluster, peerKey: remotePeer},
	"request sent was ignored due to cluster ID mismatch":                {kind: moment.OtherCluster, peerKey: remotePeer},
	"request cluster ID mismatch":                                        {kind: moment.OtherCluster},

	"message exceeded backend quota; raising alarm": {kind: moment.OutOfSpace},

	"alarm raised":   {kind: moment.AlarmRaised, more: readAlarm},
	"alarm disarmed": {kind: moment.AlarmDisarmed, more: readAlarm},
}

func readJSONMessage(r record, e *moment.LogEvent) bool {
	m, found := jsonMessages[r.message]
	e.Writer = idField(r.fields, `"local-member-id":"`)
	switch {
	case found:
		e.Kind = m.kind
	case r.message == "server error" && strings.Contains(r.fields, removedForGood):
		e.Kind = moment.WasRemoved
	case r.isFatal:
		e.Kind = moment.Stopped
	case e.Writer != 0:
		e.Kind = moment.NamedWriter
	}
	if m.peerKey != "" {
		e.Peer = idField(r.fields, m.peerKey)
		if e.Peer == 0 {
			return false
		}
	}
	if m.more != nil {
		m.more(r.fields, e)
	}
	return e.Kind != 0
}

// idField returns zero unless the field is there, and whole.
func idField(fields, key string) membership.ID {
	p := phraseOf(fields)
	p.skipPast(key)
	id := p.idBefore(`"`)
	if !p.ok {
		return 0
	}
	return id
}

func readIntroduction(fields string, e *moment.LogEvent) {
	e.Member.Name = nameIn(field(fields, `"name":"`))
	e.Version = versionIn(field(fields, `"etcd-version":"`) + field(fields, `"local-server-version":"`))
}

func readClusterID(fields string, e *moment.LogEvent) {
	e.Cluster = uint64(idField(fields, `"cluster-id":"`))
}

// readAttributes reads "{Name:alpha ClientURLs:[...]}".
func readAttributes(text string, e *moment.LogEvent) {
	_, rest, _ := strings.Cut(text, "{Name:")
	if name, _, whole := strings.Cut(rest, " ClientURLs:"); whole {
		e.Member.Name = nameIn(name)
	}
}

// nameIn returns a copy of a name, so that the line it is in can be freed.
func nameIn(text string) string {
	const maxName = 253 // a host name's
	if len(text) > maxName {
		return ""
	}
	return strings.Clone(strings.ToValidUTF8(text, "\uFFFD"))
}

func readMember(fields string, e *moment.LogEvent) {
	e.Member.ID = e.Peer
	_, urls, _ := strings.Cut(fields, `-urls":[`)
	if urls, _, whole := strings.Cut(urls, `"]`); whole {
		e.Member.PeerURLs = urlsIn(strings.ReplaceAll(urls, `"`, ""), ",")
	}
	switch {
	case strings.Contains(fields, `-is-learner":true`):
		e.Member.Role = membership.Learner
	case strings.Contains(fields, `-is-learner":false`):
		e.Member.Role = membership.Voter
	}
}

func urlsIn(text, separator string) []string {
	const maxText = 2000 // enough for any real list, and a bound on what is kept
	if len(text) > maxText {
		return nil
	}
	return strings.Split(strings.Clone(text), separator)
}

func readAlarm(fields string, e *moment.LogEvent) {
	e.Alarm.Member = idField(fields, `"from":"`)
	setAlarmType(field(fields, `"alarm":"`), e)
}

// setAlarmType makes the line no event unless the text has a known type.
func setAlarmType(text string, e *moment.LogEvent) {
	switch {
	case strings.Contains(text, string(membership.NoSpace)):
		e.Alarm.Type = membership.NoSpace
	case strings.Contains(text, string(membership.Corrupt)):
		e.Alarm.Type = membership.Corrupt
	default:
		e.Kind = 0
	}
}
