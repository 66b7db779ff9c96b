//go:build ignore

package etcdserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/server/v3/auth"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	etcderrors "go.etcd.io/etcd/server/v3/etcdserver/errors"
	"google.golang.org/grpc/metadata"

	"github.com/raftguard/raftguard/etcdrules"
)

// GuardPath is where, on its peer port, a leader takes its followers' requests.
const GuardPath = "/raftguard/v1"

// relayed marks the context of such a request, so that it is not relayed again.
type relayed struct{}

// A guardAnswer is the leader's. Index is an entry at or after the change.
type guardAnswer struct {
	Members []*membership.Member
	Index   uint64
	Error   string
}

// relay has the leader make the change. It looks for one for an election timeout.
func (s *EtcdServer) relay(ctx context.Context, r guardRequest, propose proposal) ([]*membership.Member, error) {
	for range s.Cfg.ElectionTicks {
		if leader := s.cluster.Member(s.Leader()); leader != nil {
			for _, url := range leader.PeerURLs {
				members, err := s.relayTo(ctx, url, r, propose)
				if !errors.Is(err, etcderrors.ErrNotLeader) {
					return members, err
				}
			}
		}
		time.Sleep(time.Duration(s.Cfg.TickMs) * time.Millisecond)
	}
	return nil, etcderrors.ErrNoLeader
}

func (s *EtcdServer) relayTo(ctx context.Context, url string, r guardRequest, propose proposal) ([]*membership.Member, error) {
	body, _ := json.Marshal(r) // it holds only strings and numbers
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url+GuardPath, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	md, _ := metadata.FromIncomingContext(ctx)
	req.Header["Authorization"] = append(md.Get(rpctypes.TokenFieldNameGRPC), md.Get(rpctypes.TokenFieldNameSwagger)...)
	req.Header.Set("X-Etcd-Cluster-ID", s.cluster.ID().String())
	resp, err := s.peerRt.RoundTrip(req)
	if failed := new(net.OpError); errors.As(err, &failed) && failed.Op == "dial" {
		return nil, etcderrors.ErrNotLeader // nothing was sent, so it is safe to try again
	} else if err != nil {
		return nil, etcderrors.ErrTimeoutDueToConnectionLost
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotFound {
		s.Logger().Warn("raftguard did not judge a change: the leader is a stock etcd")
		return propose(ctx)
	}
	var answer guardAnswer
	if err := json.NewDecoder(resp.Body).Decode(&answer); err != nil {
		return nil, etcderrors.ErrTimeoutDueToConnectionLost
	}
	if answer.Error != "" {
		return nil, serverError(answer.Error)
	}
	// As in stock etcd, this member's list shows the change when the caller hears
	// of it. A member that has been removed may never be sent the entry.
	if r.Remove == nil || *r.Remove != s.raftStatus().ID {
		select {
		case <-s.applyWait.Wait(answer.Index):
		case <-time.After(s.Cfg.ElectionTimeout()):
		}
	}
	return answer.Members, nil
}

// ServeGuard treats a follower's request as a client's: the caller's role and
// etcd's own checks come first.
func (s *EtcdServer) ServeGuard(w http.ResponseWriter, req *http.Request) {
	ctx := context.WithValue(req.Context(), relayed{}, true)
	if token := req.Header.Get("Authorization"); token != "" {
		ctx = metadata.NewIncomingContext(ctx, metadata.Pairs(rpctypes.TokenFieldNameGRPC, token))
	} else if s.Cfg.PeerTLSInfo.ClientCertAuth {
		// The caller's certificate cannot be passed on. The follower has checked its
		// role, and the follower's own certificate shows that it is a peer.
		ctx = s.authStore.WithRoot(ctx)
	}
	var r guardRequest
	var answer guardAnswer
	err := json.NewDecoder(http.MaxBytesReader(w, req.Body, 1<<20)).Decode(&r)
	switch {
	case err != nil:
	case req.Header.Get("X-Etcd-Cluster-ID") != s.cluster.ID().String():
		err = etcderrors.ErrNotLeader
	case r.Add != nil:
		answer.Members, err = s.AddMember(ctx, *r.Add)
	case r.Update != nil:
		answer.Members, err = s.UpdateMember(ctx, *r.Update)
	case r.Remove != nil:
		answer.Members, err = s.RemoveMember(ctx, *r.Remove)
	default:
		err = errors.New("raftguard: the request names no change")
	}
	if err != nil {
		answer.Error = err.Error()
	}
	answer.Index = s.getCommittedIndex()
	_ = json.NewEncoder(w).Encode(answer) // the follower may have gone
}

// serverError returns the server's own value for an error's text. etcd picks the
// gRPC code by that value, and any other arrives as Unknown.
func serverError(text string) error {
	// The client's wording of these four differs from the server's.
	reworded := map[etcdrules.Message]error{
		etcdrules.ErrNotFound: membership.ErrIDNotFound, etcdrules.ErrIDExists: membership.ErrIDExists,
		etcdrules.ErrPeerURLExists: membership.ErrPeerURLexists, etcdrules.ErrNotLearner: membership.ErrMemberNotLearner,
	}
	for _, err := range []error{
		membership.ErrIDNotFound, membership.ErrIDRemoved, membership.ErrIDExists, membership.ErrPeerURLexists,
		membership.ErrMemberNotLearner, membership.ErrTooManyLearners, etcderrors.ErrNotEnoughStartedMembers, etcderrors.ErrLearnerNotReady,
		etcderrors.ErrUnhealthy, etcderrors.ErrNotLeader, etcderrors.ErrStopped, etcderrors.ErrCanceled, etcderrors.ErrTimeout,
		etcderrors.ErrTimeoutDueToLeaderFail, etcderrors.ErrTimeoutDueToConnectionLost,
		auth.ErrUserEmpty, auth.ErrPermissionDenied, auth.ErrInvalidAuthToken,
	} {
		if err.Error() == text || errors.Is(err, reworded[etcdrules.Message(text)]) {
			return err
		}
	}
	return errors.New(text)
}
