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
	TwoClusters   bool         `json:"twoClusters,omitempty"`
	OnAppend      bool         `json:"onAppend,omitempty"`
	Links         Links        `json:"links,omitempty"`
	LearnerUpdate Safety       `json:"learnerUpdate,omitempty"`
	Cuts          [][2]label   `json:"cuts,omitempty"`
	Removed       []label      `json:"removed,omitempty"`
	Alarms        []alarmJSON  `json:"alarms,omitempty"`
	Members       []memberJSON `json:"members"`
}

type alarmJSON struct {
	Member *label    `json:"member,omitempty"`
	Type   AlarmType `json:"type"`
}

type memberJSON struct {
	ID          label    `json:"id"`
	Name        string   `json:"name,omitempty"`
	Role        Role     `json:"role"`
	Started     *bool    `json:"started,omitempty"`
	Liveness    Liveness `json:"liveness,omitempty"`
	Unconfirmed bool     `json:"unconfirmed,omitempty"`
	Stuck       bool     `json:"stuck,omitempty"`
	Assumed     bool     `json:"assumed,omitempty"`
	Planned     bool     `json:"planned,omitempty"`
	Silent      bool     `json:"silent,omitempty"`
	Sync        Sync     `json:"sync,omitempty"`
	Index       *uint64  `json:"index,omitempty"`
	LastTerm    uint64   `json:"lastTerm,omitempty"`
	LastIndex   *uint64  `json:"lastIndex,omitempty"`
	LogDoubt    LogDoubt `json:"logDoubt,omitempty"`
	NoDatabase  bool     `json:"noDatabase,omitempty"`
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
		ChangePending: s.ChangePending, Incomplete: s.Incomplete, OnAppend: s.OnAppend,
		TwoClusters: s.TwoClusters, Links: s.Links, LearnerUpdate: s.LearnerUpdate,
	}
	if s.NoLeader {
		out.Leader = noLeader
	} else if s.Leader != 0 {
		out.Leader = s.label(s.Leader).String()
	}
	for _, a := range s.Alarms {
		out.Alarms = append(out.Alarms, alarmJSON{s.label(a.Member).orNil(), a.Type})
	}
	for _, cut := range s.Cuts {
		out.Cuts = append(out.Cuts, [2]label{s.label(cut[0]), s.label(cut[1])})
	}
	for _, id := range s.Removed {
		out.Removed = append(out.Removed, s.label(id))
	}
	for _, m := range c.Members() {
		j := memberJSON{
			ID: labelOf(m.ID, m.Name), Name: m.Name, Role: m.Role, Zone: m.Zone, PeerURLs: m.PeerURLs,
			Liveness: m.Liveness, Unconfirmed: m.Unconfirmed, Stuck: m.Stuck, Assumed: m.Assumed, Planned: m.Planned,
			Sync: m.Sync, Index: m.Index.orNil(), LastTerm: m.LastTerm, LastIndex: m.LastIndex.orNil(),
			Silent: m.Silent, LogDoubt: m.LogDoubt, NoDatabase: m.NoDatabase,
		}
		if m.Started || m.Unstarted {
			j.Started = &m.Started
		}
		out.Members = append(out.Members, j)
	}
	return json.Marshal(out)
}
