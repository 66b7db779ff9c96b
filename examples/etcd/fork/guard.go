//go:build ignore

// This file and relay.go belong in etcd's package etcdserver. scripts/fork puts
// them there, and inserts the calls.

package etcdserver

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	etcderrors "go.etcd.io/etcd/server/v3/etcdserver/errors"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/lease/leasehttp"
	"go.uber.org/zap"

	"github.com/raftguard/raftguard/etcdrules"
	raftguard "github.com/raftguard/raftguard/membership"
)

// A proposal is etcd's own last step: it proposes the change, and waits for it.
type proposal func(context.Context) ([]*membership.Member, error)

// A guardRequest has one field set. It is also what a follower sends the leader.
type guardRequest struct {
	Add, Update     *membership.Member
	Promote, Remove *uint64
}

func (r guardRequest) change() raftguard.Change {
	switch {
	case r.Add != nil && r.Add.IsLearner:
		return raftguard.AddLearner(raftguard.ID(r.Add.ID)).WithPeerURLs(r.Add.PeerURLs...)
	case r.Add != nil:
		return raftguard.AddVoter(raftguard.ID(r.Add.ID)).WithPeerURLs(r.Add.PeerURLs...)
	case r.Update != nil:
		return raftguard.Update(raftguard.ID(r.Update.ID), r.Update.PeerURLs...)
	case r.Promote != nil:
		return raftguard.Promote(raftguard.ID(*r.Promote))
	case r.Remove != nil:
		return raftguard.Remove(raftguard.ID(*r.Remove))
	}
	return raftguard.Change{}
}

// guarded runs in place of each proposal, after etcd's own checks.
func (s *EtcdServer) guarded(ctx context.Context, r guardRequest, propose proposal) ([]*membership.Member, error) {
	// Only the servers that etcd's unit tests put together have no peer transport.
	if fileutil.Exist(filepath.Join(s.Cfg.DataDir, "raftguard-off")) || s.peerRt == nil {
		return propose(ctx)
	}
	// etcd checks the URLs of an addition only. Its members panic on a bad update.
	if m := cmp.Or(r.Add, r.Update); m != nil {
		if _, err := types.NewURLs(m.PeerURLs); err != nil {
			return nil, rpctypes.ErrGRPCMemberBadURLs
		}
	}
	ctx, cancel := context.WithTimeout(ctx, s.Cfg.ReqTimeout())
	defer cancel()
	members, err := s.proposeIfSafe(ctx, r.change(), propose)
	// etcd relays a promotion by itself.
	if errors.Is(err, etcderrors.ErrNotLeader) && r.Promote == nil && ctx.Value(relayed{}) == nil {
		return s.relay(ctx, r, propose)
	}
	return members, err
}

// proposeIfSafe holds the lock until the change is applied, since two changes
// that are each safe can be fatal together.
func (s *EtcdServer) proposeIfSafe(ctx context.Context, ch raftguard.Change, propose proposal) ([]*membership.Member, error) {
	arrived := time.Now()
	s.guardMu.Lock()
	defer s.guardMu.Unlock()
	if !s.isLeader() {
		return nil, etcderrors.ErrNotLeader
	}
	d, err := s.judge(ctx, ch, arrived)
	switch {
	case errors.Is(err, etcdrules.ErrNotLeader), err != nil && !s.isLeader():
		return nil, etcderrors.ErrNotLeader
	case err != nil:
		s.Logger().Warn("raftguard refused a change: the barrier failed", zap.Stringer("change", ch), zap.Error(err))
		return nil, etcderrors.ErrUnhealthy
	case d.Refusal != "":
		s.Logger().Warn("raftguard refused a change", zap.Error(d.Verdict.Err()), zap.String("remedy", etcdrules.Remedy(d.Verdict)))
		return nil, serverError(string(d.Refusal))
	case d.MoveLeaderTo != 0:
		ctx, cancel := context.WithTimeout(ctx, s.Cfg.ElectionTimeout())
		defer cancel()
		_ = s.MoveLeader(ctx, uint64(ch.ID()), uint64(d.MoveLeaderTo)) // whoever leads next is asked
		// If this member is still here by then, the new leader did not reach enough voters.
		time.AfterFunc(2*s.Cfg.ElectionTimeout(), func() { s.r.TransferLeadership(s.ctx, s.Lead(), uint64(ch.ID())) })
		return nil, etcderrors.ErrNotLeader
	}
	return propose(ctx)
}

// judge sets a barrier, and waits for the members that the change needs.
func (s *EtcdServer) judge(ctx context.Context, ch raftguard.Change, arrived time.Time) (etcdrules.Decision, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Cfg.ElectionTimeout())
	defer cancel()
	applied := s.watchApplying(ctx)
	// Listing alarms goes through raft and changes nothing. An empty entry would
	// not do: etcd takes it for a new term, and renews every lease.
	alarms, err := s.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET})
	if err != nil {
		return etcdrules.Decision{}, err
	}
	b := etcdrules.Barrier{Index: s.getCommittedIndex()}
	for _, a := range alarms.Alarms {
		b.Alarms = append(b.Alarms, raftguard.Alarm{Member: raftguard.ID(a.MemberID), Type: raftguard.AlarmType(a.Alarm.String())})
	}
	// Time spent in the queue counts, so that refusals do not add up.
	heartbeat := time.Duration(s.Cfg.TickMs) * time.Millisecond
	deadline := time.Now().Add(max(s.Cfg.ElectionTimeout()-time.Since(arrived), heartbeat))
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, heartbeat/10) {
		status := s.raftStatus()
		b.Leader = raftguard.ID(status.ID)
		b.Peers = nil
		for _, m := range s.cluster.Members() {
			_, keepsUp := applied.Load(m.ID)
			b.Peers = append(b.Peers, etcdrules.Peer{
				ID: raftguard.ID(m.ID), Name: m.Name, PeerURLs: m.PeerURLs, IsLearner: m.IsLearner,
				Match: status.Progress[uint64(m.ID)].Match, Stuck: !keepsUp && m.ID != s.Leader(),
			})
		}
		d, err := b.Judge(ch)
		if !d.Wait || time.Now().After(deadline) {
			return d, err
		}
		time.Sleep(pause)
	}
}

// watchApplying returns a set that each member joins unless it is slow to apply.
// Such a member acknowledges a barrier, and then blocks on the change itself. Any
// etcd answers a lease look-up only once it has applied what it knows is
// committed. If its peer port is shut, the barrier alone must do.
func (s *EtcdServer) watchApplying(ctx context.Context) *sync.Map {
	var applied sync.Map
	for _, m := range s.cluster.Members() {
		for _, url := range m.PeerURLs {
			go func() {
				_, err := leasehttp.TimeToLiveHTTP(ctx, lease.NoLease, false, url+leasehttp.LeaseInternalPrefix, s.peerRt)
				if !errors.Is(err, leasehttp.ErrLeaseHTTPTimeout) && ctx.Err() == nil {
					applied.Store(m.ID, true)
				}
			}()
		}
	}
	return &applied
}
