package membership

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/raftguard/raftguard/internal/text"
)

// An Index, a Change and a Verdict all read "{}" as their zero value, since
// saved files may hold that.

// MarshalJSON returns the index as a number, or null if it is not known.
func (i Index) MarshalJSON() ([]byte, error) { return json.Marshal(i.orNil()) }

// UnmarshalJSON reads what [Index.MarshalJSON] writes.
func (i *Index) UnmarshalJSON(data []byte) error {
	var n *uint64
	switch {
	case json.Unmarshal(data, &n) == nil && n != nil:
		*i = IndexAt(*n)
	case json.Unmarshal(data, &struct{}{}) == nil: // null, or an object
		*i = Index{}
	default:
		return fmt.Errorf("%w index: it must be a whole number, 0 or more", ErrInvalid)
	}
	return nil
}

type changeJSON struct {
	Kind     string   `json:"kind,omitempty"`
	Member   *label   `json:"member,omitempty"`
	Name     string   `json:"name,omitempty"`
	Zone     string   `json:"zone,omitempty"`
	PeerURLs []string `json:"peerURLs,omitempty"`
	Parts    []Change `json:"parts,omitempty"`
	Invalid  bool     `json:"invalid,omitempty"`
}

// MarshalJSON returns an object such as {"kind":"promote","member":"b2"}, with
// "name", "zone", "peerURLs" and "parts" where the change has them, and with
// "invalid" if it makes no sense on any cluster. The zero Change is {}.
func (ch Change) MarshalJSON() ([]byte, error) {
	d := ch.detail()
	out := changeJSON{Member: labelOf(ch.id, d.name).orNil(), Zone: d.zone, PeerURLs: d.urls, Parts: d.parts}
	if !isTextOf(ch.id, d.name) {
		out.Name = d.name
	}
	if d.kind != 0 {
		out.Kind = d.kind.String()
		out.Invalid = d.flaw != ""
	}
	return json.Marshal(out)
}

// UnmarshalJSON reads what [Change.MarshalJSON] writes. A change that was
// invalid still is. A key that is unknown, or that the kind does not take, is an
// error: to pass over it would be to judge another change than the one meant.
func (ch *Change) UnmarshalJSON(data []byte) error {
	var in changeJSON
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&in); err != nil {
		return fmt.Errorf("%w change: %w", ErrInvalid, err)
	}
	kind, known := kindNamed(in.Kind)
	if !known {
		return fmt.Errorf("%w change: the kind %+.40q is not known", ErrInvalid, in.Kind)
	}
	if in.Member == nil {
		in.Member = &label{}
	}
	read := in.change(kind)
	dropsMember := in.Member.id != 0 && read.id == 0 && kind != KindStop
	dropsParts := len(in.Parts) > 0 && len(read.detail().parts) == 0 && kind != KindStop
	if dropsMember || dropsParts {
		return fmt.Errorf(`%w change: the kind %+.40q does not take that "member" or those "parts"`, ErrInvalid, in.Kind)
	}
	if in.Invalid && read.flaw() == "" {
		d := *read.detail()
		d.flaw = "it was invalid when it was written"
		read.more = &d
	}
	*ch = read
	return nil
}

// change goes through the constructors, so that they find any flaw.
func (in changeJSON) change(kind Kind) Change {
	var ch Change
	switch kind {
	case KindAddVoter, KindAddLearner, KindPromote, KindDemote, KindRemove, KindTransferLeader:
		ch = kind.of(in.Member.id)
	case KindJoint, KindEnterJoint:
		ch = compound(kind, in.Parts)
	case KindLeaveJoint:
		ch = LeaveJoint()
	case KindStop:
		ch = in.stop()
	case KindUpdate:
		ch = Update(in.Member.id, in.PeerURLs...)
	}
	if in.Member.text != "" && ch.id == in.Member.id {
		ch = ch.WithName(in.Member.text)
	}
	if in.Name != "" {
		ch = ch.WithName(in.Name)
	}
	if in.Zone != "" {
		ch = ch.WithZone(in.Zone)
	}
	if len(in.PeerURLs) > 0 && kind != KindUpdate {
		ch = ch.WithPeerURLs(in.PeerURLs...)
	}
	return ch
}

func (in changeJSON) stop() Change {
	var ids []ID
	if in.Member.id != 0 {
		ids = append(ids, in.Member.id)
	}
	texts := map[ID]string{in.Member.id: in.Member.text}
	for _, part := range in.Parts {
		ids = append(ids, part.id)
		texts[part.id] = part.detail().name
	}
	return Stop(ids...).withTextIDs(func(id ID) label { return labelOf(id, texts[id]) })
}

type verdictJSON struct {
	Outcome     Outcome       `json:"outcome"`
	Reason      Reason        `json:"reason,omitempty"`
	Change      Change        `json:"change"`
	Summary     string        `json:"summary"`
	Explanation string        `json:"explanation"`
	Remedy      string        `json:"remedy,omitempty"`
	Probe       []label       `json:"probe,omitempty"`
	Warnings    []WarningCode `json:"warnings,omitempty"`
}

// MarshalJSON returns the verdict for a status field or a log: "outcome",
// "change", "summary" and "explanation", and where they apply "reason",
// "remedy", "probe" and "warnings".
func (v Verdict) MarshalJSON() ([]byte, error) {
	if saved := v.ruling().saved; saved != nil {
		return json.Marshal(saved)
	}
	c := v.cluster.get()
	out := verdictJSON{
		Outcome: v.Outcome(), Reason: v.Reason(), Change: v.change.withTextIDs(c.label),
		Summary: v.String(), Explanation: v.Explanation(), Remedy: v.Remedy(),
	}
	for _, id := range v.Probe() {
		out.Probe = append(out.Probe, c.label(id))
	}
	for _, w := range v.Warnings() {
		out.Warnings = append(out.Warnings, w.Code)
	}
	return json.Marshal(out)
}

// UnmarshalJSON reads what [Verdict.MarshalJSON] writes. The result is a record
// of an earlier answer, and no ground for a change now. It lacks the cluster, so
// it has no tallies and no alternative, and each warning has only its code.
func (v *Verdict) UnmarshalJSON(data []byte) error {
	var in verdictJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return fmt.Errorf("%w verdict: %w", ErrInvalid, err)
	}
	if in.Summary == "" { // null, or {}
		*v = Verdict{}
		return nil
	}
	if (in.Outcome == Allowed) != (in.Reason == "") {
		return fmt.Errorf("%w verdict: it must have a reason, unless it is allowed", ErrInvalid)
	}
	in.Summary = text.Printable(in.Summary)
	in.Explanation = text.Printable(in.Explanation)
	in.Remedy = text.Printable(in.Remedy)
	*v = Verdict{change: in.Change, r: &ruling{outcome: in.Outcome, saved: &in}}
	return nil
}

func (j *verdictJSON) warnings() []Warning {
	var all []Warning
	for _, code := range j.Warnings {
		all = append(all, Warning{Code: code, Message: text.Printable(string(code))})
	}
	return all
}
