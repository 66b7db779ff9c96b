package moment

import (
	"cmp"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/cause"
	"github.com/raftguard/raftguard/internal/peerurl"
	"github.com/raftguard/raftguard/membership"
)

// An endpoint is a client URL, in the form in which two are compared.
type endpoint struct {
	scheme string // empty if it was given without one
	host   string // with the port, if it was given
}

func endpointOf(url string) endpoint {
	url = strings.ToLower(strings.TrimRight(url, "/"))
	scheme, host, found := strings.Cut(url, "://")
	if !found {
		scheme, host = "", url
	}
	if port, isLocal := strings.CutPrefix(host, "localhost:"); isLocal {
		host = "127.0.0.1:" + port
	}
	return endpoint{scheme: scheme, host: host}
}

func (e endpoint) isLoopback() bool { return peerurl.Loopback([]string{"//" + e.host}) }

// A reply is what came of one call. It is a status, a health check, or else a
// status call that failed.
type reply struct {
	at       Place
	order    int // its place in the input
	output   int // which table, document or run of lines it is in
	endpoint endpoint
	// hasCompany says that the same output has a reply from another endpoint.
	hasCompany bool

	status *Status
	check  *Check
	cause  cause.Cause
}

// isBeside reports whether the other reply, if there is one, is from another address
// in the same output.
func (r *reply) isBeside(other *reply) bool {
	return other != nil && r.output == other.output && r.endpoint.host != other.endpoint.host
}

// A round is replies to one kind of call that ask nobody twice. Most often it is
// one command's output. It may be several, if each host was asked in turn.
type round struct {
	replies    []*reply
	byID       map[membership.ID]*reply
	byEndpoint map[endpoint][]*reply
}

// earlier returns the reply that r repeats, or nil.
func (d *round) earlier(r *reply) *reply {
	if r.status != nil {
		// In one output, a member answers once at each of its URLs.
		if same := d.byID[r.status.ID]; same != nil && !r.isBeside(same) {
			return same
		}
	}
	// Several members answer at 127.0.0.1, one on each host.
	here := d.byEndpoint[r.endpoint]
	if len(here) == 1 && (r.status == nil || here[0].status == nil) {
		return here[0]
	}
	return nil
}

func (d *round) add(r *reply) {
	if d.replies == nil {
		d.byID = map[membership.ID]*reply{}
		d.byEndpoint = map[endpoint][]*reply{}
	}
	d.replies = append(d.replies, r)
	d.byEndpoint[r.endpoint] = append(d.byEndpoint[r.endpoint], r)
	if r.status != nil {
		d.byID[r.status.ID] = r
	}
}

// without returns the round less one reply.
func (d *round) without(old *reply) (rest round) {
	for _, r := range d.replies {
		if r != old {
			rest.add(r)
		}
	}
	return rest
}

// isBehind reports whether some member had come less far than in the other round,
// and none further. Terms and indexes only grow, unless a backup was restored.
func (d *round) isBehind(other *round) bool {
	behind := false
	for id, mine := range d.byID {
		if theirs := other.byID[id]; theirs != nil {
			order := mine.status.position().compare(theirs.status.position())
			if order > 0 {
				return false
			}
			behind = behind || order < 0
		}
	}
	return behind
}

// hasOtherNews reports whether somebody is well in one round and not in the other.
func (d *round) hasOtherNews(other *round) bool {
	return slices.ContainsFunc(d.replies, func(r *reply) bool {
		if r.status == nil {
			return !slices.ContainsFunc(other.byEndpoint[r.endpoint], func(o *reply) bool { return o.status == nil })
		}
		theirs := other.byID[r.status.ID]
		return theirs == nil || theirs.status.NoLeader != r.status.NoLeader
	})
}

// waitedAfter reports whether some call timed out, and a status after the given one
// has come further. Where the time-out stands says nothing: it is on standard error.
func (d *round) waitedAfter(early *reply) bool {
	timedOut := slices.ContainsFunc(d.replies, func(r *reply) bool { return r.failed() && r.cause != cause.Refused })
	return timedOut && slices.ContainsFunc(d.replies, func(r *reply) bool {
		return r.status != nil && r.order > early.order && r.status.position().compare(early.status.position()) > 0
	})
}

// A position is how far a member had come.
type position struct{ term, index uint64 }

func (s *Status) position() position {
	index, _ := s.Index.Value()
	return position{term: s.Term, index: index}
}

// compare leaves out a term or an index that either side lacks.
func (p position) compare(other position) int {
	return cmp.Or(compareIfKnown(p.term, other.term), compareIfKnown(p.index, other.index))
}
