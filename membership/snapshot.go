package membership

import (
	"encoding/json"
	"errors"
)

// snapshotVersion is the format that MarshalJSON writes. Every earlier format
// must stay readable: see testdata/snapshot-v*.json.
const snapshotVersion = 1

// noLeader is the value of "leader" when there is known to be none.
const noLeader = "none"

type snapshotJSON struct {
	Version       int          `json:"version"`
	Leader        string       `json:"leader,omitempty"`
	Joint         bool         `json:"joint,omitempty"`
	AutoLeave     bool         `json:"autoLeave,omitempty"`
	ChangePending bool         `json:"changePending,omitempty"`
	Incomplete    bool         `json:"incomplete,omitempty"`
	Cuts          []Cut        `json:"cuts,omitempty"`
	Removed       []ID         `json:"removed,omitempty"`
	Alarms        []alarmJSON  `json:"alarms,omitempty"`
	Members       []memberJSON `json:"members"`
}

type alarmJSON struct {
	Member ID        `json:"member,omitempty"`
	Type   AlarmType `json:"type"`
}

type memberJSON struct {
	ID          ID       `json:"id"`
	Name        string   `json:"name,omitempty"`
	Role        string   `json:"role"`
	Started     bool     `json:"started"`
	Liveness    string   `json:"liveness,omitempty"`
	Unconfirmed bool     `json:"unconfirmed,omitempty"`
	Sync        string   `json:"sync,omitempty"`
	Index       *uint64  `json:"index,omitempty"`
	LastTerm    uint64   `json:"lastTerm,omitempty"`
	LastIndex   *uint64  `json:"lastIndex,omitempty"`
	Zone        string   `json:"zone,omitempty"`
	PeerURLs    []string `json:"peerURLs,omitempty"`
}

// MarshalJSON returns the cluster's snapshot, which every later release can
// read. Unknown facts are left out. The zero Cluster has no snapshot.
func (c Cluster) MarshalJSON() ([]byte, error) {
	s := c.c
	if s == nil {
		return nil, invalidCluster(errors.New("the zero Cluster has no snapshot"))
	}
	out := snapshotJSON{
		Version: snapshotVersion, Joint: s.Joint, AutoLeave: s.AutoLeave,
		ChangePending: s.ChangePending, Removed: s.Removed, Incomplete: s.Incomplete, Cuts: s.Cuts,
	}
	if s.NoLeader {
		out.Leader = noLeader
	} else if s.Leader != 0 {
		out.Leader = s.Leader.String()
	}
	for _, a := range s.Alarms {
		out.Alarms = append(out.Alarms, alarmJSON(a))
	}
	for _, m := range c.Members() {
		j := memberJSON{
			ID: m.ID, Name: m.Name, Role: m.Role.String(), Started: m.Started, Zone: m.Zone, PeerURLs: m.PeerURLs,
			Unconfirmed: m.Unconfirmed, Index: m.Index.orNil(), LastTerm: m.LastTerm, LastIndex: m.LastIndex.orNil(),
		}
		if m.Liveness != LivenessUnknown {
			j.Liveness = m.Liveness.String()
		}
		if m.Sync != SyncUnknown {
			j.Sync = m.Sync.String()
		}
		out.Members = append(out.Members, j)
	}
	return json.Marshal(out)
}
