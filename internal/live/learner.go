package live

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// confirmLearners takes back "up" from each learner that looks ready and cannot
// read through the leader. Its status does not show that: a learner that is cut
// off names its last leader for good, and on a quiet cluster its index holds up.
func (r *round) confirmLearners(ctx context.Context, result etcdview.Result) (etcdview.Result, error) {
	s := result.Cluster.State()
	if s.NoLeader || result.Cluster.Quorum().Status() == quorum.Lost {
		return result, nil // nothing is allowed, and every read would time out
	}
	doubted := make([]bool, len(s.Members))
	var wg sync.WaitGroup
	for i, m := range s.Members {
		if m.Role == membership.Learner && m.Liveness == membership.Up && m.Sync != membership.Lagging {
			wg.Add(1)
			go func() {
				defer wg.Done()
				doubted[i] = !r.reads(ctx, r.answeredAt[uint64(m.ID)])
			}()
		}
	}
	wg.Wait()
	for i, m := range s.Members {
		if doubted[i] {
			s.Members[i].Liveness = membership.LivenessUnknown
			result.Notes = append(result.Notes, fmt.Sprintf("%v answers, but its /health fails: it may be cut off from the leader, "+
				"so its liveness is unknown (on etcd 3.4 an alarm also does this)", m))
		}
	}
	var err error
	result.Cluster, err = membership.Build(s)
	return result, err
}

// reads asks for /health, the one linearizable read that a learner serves.
// Behind a proxy that does not pass that path on, the status has to do.
func (r *round) reads(ctx context.Context, base string) bool {
	var reply struct{ Health string }
	err := r.call(ctx, base, "/health?exclude=NOSPACE", "", nil, &reply)
	return err == nil && reply.Health != "false" || errors.Is(err, errNoGateway)
}
