package membership

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// UnmarshalJSON reads a snapshot into c, which it replaces. An unknown or
// repeated key is an error, since a typo must not turn a fact into a guess.
// Errors match [ErrInvalid] and leave c as it was.
func (c *Cluster) UnmarshalJSON(data []byte) error {
	s, err := readSnapshot(data)
	if err != nil {
		return fmt.Errorf("%w snapshot: %w", ErrInvalid, err)
	}
	built, err := Build(s)
	if err == nil {
		*c = built
	}
	return err
}

func readSnapshot(data []byte) (State, error) {
	var s State
	o := readObject(data)
	var version int
	o.need("version", &version, "a whole number")
	if o.err == nil && o.missing == nil && version != snapshotVersion {
		return s, fmt.Errorf("version %d is not supported; this release reads version %d", version, snapshotVersion)
	}

	var leader string
	if o.take("leader", &leader, `a hex ID or "none", in quotes`) {
		s.NoLeader = leader == noLeader
		if !s.NoLeader {
			s.Leader = o.id("leader", leader)
		}
	}
	o.take("joint", &s.Joint, "true or false")
	o.take("autoLeave", &s.AutoLeave, "true or false")
	o.take("changePending", &s.ChangePending, "true or false")
	o.take("removed", &s.Removed, "a list of hex IDs in quotes")
	var alarms, members []json.RawMessage
	o.take("alarms", &alarms, "a list")
	o.need("members", &members, "a list")
	if err := o.close(); err != nil {
		return s, err
	}
	if len(members) > MaxMembers {
		return s, errTooManyMembers()
	}

	for i, raw := range alarms {
		var a Alarm
		o := readObject(raw)
		o.take("member", &a.Member, "a hex ID in quotes")
		o.need("type", &a.Type, "text")
		if err := o.close(); err != nil {
			return s, fmt.Errorf("alarm %d: %w", i+1, err)
		}
		s.Alarms = append(s.Alarms, a)
	}
	for i, raw := range members {
		m, err := readMember(raw)
		if err != nil {
			return s, fmt.Errorf("member %d: %w", i+1, err)
		}
		s.Members = append(s.Members, m)
	}
	return s, nil
}

func readMember(data []byte) (Member, error) {
	var m Member
	o := readObject(data)
	o.need("id", &m.ID, "a hex ID in quotes")
	o.take("name", &m.Name, "text")
	o.take("zone", &m.Zone, "text")
	o.take("peerURLs", &m.PeerURLs, "a list of URLs")
	m.Started = m.Name != ""
	o.take("started", &m.Started, "true or false")
	if m.Role = choice(o, "role", Voter, Learner, Incoming, Outgoing, Demoting); m.Role == 0 {
		o.missing = append(o.missing, "role")
	}
	m.Liveness = choice(o, "liveness", Up, Down, LivenessUnknown)
	m.Sync = choice(o, "sync", CaughtUp, Lagging, SyncUnknown)
	if index := uint64(0); o.take("index", &index, "a whole number, 0 or more") {
		m.Index = IndexAt(index)
	}
	return m, o.close()
}

// An object is a JSON object being read key by key. It keeps the first error.
// encoding/json alone would match keys in any case and let the last of two win.
type object struct {
	values  map[string]json.RawMessage
	missing []string
	err     error
}

func readObject(data []byte) *object {
	o := &object{values: map[string]json.RawMessage{}}
	dec := json.NewDecoder(bytes.NewReader(data))
	if first, err := dec.Token(); err != nil || first != json.Delim('{') || !json.Valid(data) {
		o.fail(errors.New("it is not a JSON object"))
	}
	for o.err == nil && dec.More() {
		token, err := dec.Token()
		o.fail(err)
		key, _ := token.(string)
		if _, seen := o.values[key]; seen {
			o.fail(fmt.Errorf("the key %+.40q appears twice", key))
		}
		var value json.RawMessage
		o.fail(dec.Decode(&value))
		o.values[key] = value
	}
	return o
}

func (o *object) fail(err error) {
	if o.err == nil {
		o.err = err
	}
}

// take reads a key into a pointer, and reports whether it had a value.
func (o *object) take(key string, into any, want string) bool {
	raw, ok := o.values[key]
	delete(o.values, key)
	if !ok || string(raw) == "null" {
		return false
	}
	if json.Unmarshal(raw, into) != nil {
		o.fail(fmt.Errorf("%q must be %s", key, want))
	}
	return true
}

func (o *object) need(key string, into any, want string) {
	if !o.take(key, into, want) {
		o.missing = append(o.missing, key)
	}
}

func (o *object) id(key, text string) ID {
	id, err := ParseID(text)
	if err != nil {
		o.fail(fmt.Errorf("%q: %w", key, err))
	}
	return id
}

// choice reads a key whose value is the name of one of the options.
func choice[T fmt.Stringer](o *object, key string, options ...T) (chosen T) {
	var text string
	if !o.take(key, &text, "text") {
		return chosen
	}
	var names []string
	for _, option := range options {
		if option.String() == text {
			return option
		}
		names = append(names, option.String())
	}
	o.fail(fmt.Errorf("%q is %+.40q, which is not one of %s", key, text, list(names)))
	return chosen
}

// close returns the first error. An unknown key comes before a missing one,
// which is often the same key misspelt.
func (o *object) close() error {
	if len(o.values) > 0 {
		o.fail(fmt.Errorf("unknown key %+.40q", slices.Min(slices.Collect(maps.Keys(o.values)))))
	}
	if len(o.missing) > 0 {
		o.fail(fmt.Errorf("the key %q is missing", o.missing[0]))
	}
	return o.err
}
