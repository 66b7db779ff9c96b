// Package etcdview turns what etcd says about itself into a cluster: pasted
// etcdctl or talosctl output, a snapshot, or the Go client's responses.
//
// A member counts as up only on evidence that it takes part in raft, and as
// down only if it did not answer or is cut off. Whatever is ambiguous or in
// conflict is an error. No error repeats a line of input, since pasted commands
// hold passwords.
package etcdview

import (
	"fmt"
	"io"
	"strconv"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/promote"
)

// MaxBytes is the most input that one [View] reads.
const MaxBytes = 16 << 20

// A View gathers evidence about one cluster at one moment, from any mix of
// sources in any order. The zero View is empty and ready to use. It is not safe
// for concurrent use.
//
// Once evidence is unreadable or in conflict, the View keeps that error.
type View struct {
	// Criteria say when a member is caught up.
	Criteria promote.Criteria

	err       error
	bytes     int
	cluster   uint64
	clusterAt place

	snapshot   *membership.Cluster
	snapshotAt place
	evidenceAt *place // of the first evidence that is not a snapshot

	list      *memberList
	statuses  map[membership.ID]*status
	endpoints map[endpoint]*contact
	alarms    map[membership.Alarm]bool
	events    map[membership.ID]event
}

// A Result is what a [View] concludes. The zero Result comes only with an error.
type Result struct {
	Cluster membership.Cluster
	// Versions holds the etcd version of each member that gave one.
	Versions map[membership.ID]string
	// Notes say which evidence was set aside, and why. They are safe to print.
	Notes []string
}

// Parse returns the cluster in one paste. Use a [View] for more.
func Parse(r io.Reader) (membership.Cluster, error) {
	var v View
	if err := v.Read("", r); err != nil {
		return membership.Cluster{}, err
	}
	result, err := v.Result()
	return result.Cluster, err
}

// Read adds the evidence in r, whose form it detects. The source names r in errors.
func (v *View) Read(source string, r io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(r, int64(MaxBytes-v.bytes)+1))
	switch v.bytes += len(data); {
	case err != nil:
		v.fail(place{source: source}, "it cannot be read: %v", err)
	case v.bytes > MaxBytes:
		v.fail(place{source: source}, "the input is over 16 MiB; give only the output of member list and endpoint status")
	default:
		(&scanner{view: v, at: place{source: source}}).scan(data)
	}
	return v.err
}

// An InputError says why evidence cannot be used. It matches
// [membership.ErrInvalid]. The zero InputError is never returned.
type InputError struct {
	Source string // as given to [View.Read], if the cause lies in one
	Line   int    // from 1, or 0 if the cause lies in no one line
	Cause  string // with what to run instead
}

// Error returns the place and the cause.
func (e *InputError) Error() string {
	if e.Source == "" && e.Line == 0 {
		return e.Cause
	}
	return place{e.Source, e.Line}.String() + ": " + e.Cause
}

// Unwrap returns [membership.ErrInvalid].
func (e *InputError) Unwrap() error { return membership.ErrInvalid }

// A place is where a piece of evidence came from.
type place struct {
	source string
	line   int
}

func (p place) String() string {
	switch {
	case p == place{}:
		return "another response"
	case p.line == 0:
		return p.source
	case p.source == "":
		return "line " + strconv.Itoa(p.line)
	}
	return p.source + ", line " + strconv.Itoa(p.line)
}

func (v *View) fail(at place, format string, args ...any) {
	if v.err == nil {
		v.err = errorAt(at, format, args...)
	}
}

func errorAt(at place, format string, args ...any) error {
	return &InputError{Source: at.source, Line: at.line, Cause: fmt.Sprintf(format, args...)}
}

// What to run instead.
const (
	runList   = "run: etcdctl member list -w table"
	runStatus = "run: etcdctl endpoint status --cluster -w table 2>&1"
	runBoth   = "take both afresh from one cluster: etcdctl member list; etcdctl endpoint status --cluster 2>&1"
)
