package etcdview

import (
	"strconv"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// The interfaces below are met by the messages of go.etcd.io/etcd/api/v3, 3.5 to
// 3.7. The functions that take them are generic, which methods cannot be.

// Header is met by *etcdserverpb.ResponseHeader.
type Header interface {
	GetClusterId() uint64
	GetMemberId() uint64
}

// Member is met by *etcdserverpb.Member.
type Member interface {
	GetID() uint64
	GetName() string
	GetPeerURLs() []string
	GetClientURLs() []string
	GetIsLearner() bool
}

// Status is met by *etcdserverpb.StatusResponse.
type Status[H Header] interface {
	GetHeader() H
	GetVersion() string
	GetLeader() uint64
	GetRaftIndex() uint64
	GetIsLearner() bool
	GetErrors() []string
}

// Alarm is met by *etcdserverpb.AlarmMember.
type Alarm[T ~int32] interface {
	GetMemberID() uint64
	GetAlarm() T
}

// AddMembers adds the answer to MemberList:
//
//	etcdview.AddMembers(&view, resp.Header, resp.Members)
//
// Like the other Add functions, it leaves any error to [View.Result].
func AddMembers[M Member](v *View, header Header, members []M) {
	l := newList(place{})
	if header != nil {
		v.addClusterID(l.at, header.GetClusterId())
	}
	for _, m := range members {
		if v.err != nil || any(m) == nil {
			v.fail(l.at, "a member is nil")
			return
		}
		v.addRow(l, l.at, row{
			id: membership.ID(m.GetID()), name: m.GetName(), started: m.GetName() != "",
			peers: m.GetPeerURLs(), clients: m.GetClientURLs(), role: roleOf(m.GetIsLearner()),
		})
	}
	v.addList(l)
}

// AddStatus adds the outcome of Status on one endpoint, be it a response or an
// error. The client's response type has no methods, so convert it:
//
//	resp, err := client.Status(ctx, endpoint)
//	etcdview.AddStatus(&view, endpoint, (*etcdserverpb.StatusResponse)(resp), err)
//
// A time-out or a refused connection marks the endpoint's member as down. The
// client also reports a failed TLS handshake as a time-out.
func AddStatus[H Header](v *View, endpoint string, resp Status[H], err error) {
	switch {
	case err != nil:
		v.addFailure(place{}, endpoint, err.Error())
	case resp == nil || any(resp.GetHeader()) == nil:
		v.fail(place{}, "a status has neither a response nor an error")
	default:
		v.addClusterID(place{}, resp.GetHeader().GetClusterId())
		v.addStatus(status{
			id: membership.ID(resp.GetHeader().GetMemberId()), version: resp.GetVersion(), role: roleOf(resp.GetIsLearner()),
			index: membership.IndexAt(resp.GetRaftIndex()), leader: membership.ID(resp.GetLeader()), noLeader: resp.GetLeader() == 0,
		}, endpoint, strings.Join(resp.GetErrors(), ", "))
	}
}

// AddAlarms adds the answer to AlarmList. A status shows the alarms too.
func AddAlarms[T ~int32, A Alarm[T]](v *View, alarms []A) {
	for _, a := range alarms {
		if any(a) == nil {
			v.fail(place{}, "an alarm is nil")
			return
		}
		v.addAlarm(place{}, membership.ID(a.GetMemberID()), strconv.Itoa(int(a.GetAlarm())))
	}
}
