package harness

import (
	"context"
	"fmt"
	"math"

	"github.com/raftguard/raftguard/membership"
)

// A Verb is a kind of change, spelled as "raftguard check" takes it.
type Verb string

// The values of [Verb].
const (
	Remove     Verb = "remove"
	Stop       Verb = "stop" // as a crash would, with no hand-over
	AddVoter   Verb = "add-voter"
	Promote    Verb = "promote"
	MoveLeader Verb = "transfer-leader"
)

// A Change is one that can be both asked about and made.
type Change struct {
	Verb   Verb
	Member string // a name; a voter that is added never starts
}

// String returns the words that follow "raftguard check".
func (ch Change) String() string { return string(ch.Verb) + " " + ch.Member }

// Question returns the change as the library takes it.
func (c *Cluster) Question(ch Change) membership.Change {
	switch ch.Verb {
	case Remove:
		return membership.Remove(c.Member(ch.Member).ID)
	case Stop:
		return membership.Stop(c.Member(ch.Member).ID)
	case AddVoter:
		return membership.AddVoter(math.MaxUint32).WithName(ch.Member)
	case Promote:
		return membership.Promote(c.Member(ch.Member).ID)
	case MoveLeader:
		return membership.TransferLeader(c.Member(ch.Member).ID)
	}
	return membership.Change{}
}

// Make makes a change through the member via, and returns etcd's answer. A
// request that timed out may still have taken effect.
func (c *Cluster) Make(ctx context.Context, ch Change, via *Member) error {
	client := c.Client(via)
	var err error
	switch ch.Verb {
	case Remove:
		_, err = client.MemberRemove(ctx, uint64(c.Member(ch.Member).ID))
	case Stop:
		c.Member(ch.Member).Kill()
	case AddVoter:
		_, err = client.MemberAdd(ctx, []string{FreeURL(c.t, c.PeerTLS)})
	case Promote:
		_, err = client.MemberPromote(ctx, uint64(c.Member(ch.Member).ID))
	case MoveLeader:
		_, err = client.MoveLeader(ctx, uint64(c.Member(ch.Member).ID))
	default:
		err = fmt.Errorf("no such verb: %q", ch.Verb)
	}
	return err
}
