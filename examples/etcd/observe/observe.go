// Package observe reads a cluster through etcd's Go client.
package observe

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/membership"
)

// patience is how long a member has to answer before it counts as down.
const patience = 2 * time.Second

// Dial returns a client. TLS and a login would go here.
func Dial(endpoints ...string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
}

// Cluster lists the members through the endpoints, and asks them all at once.
// The list is a linearizable read, so this fails without quorum.
func Cluster(ctx context.Context, endpoints ...string) (etcdview.Result, error) {
	client, err := Dial(endpoints...)
	if err != nil {
		return etcdview.Result{}, err
	}
	defer func() { _ = client.Close() }()
	listCtx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	list, err := client.MemberList(listCtx)
	if err != nil {
		return etcdview.Result{}, err
	}

	var view etcdview.View
	etcdview.AddMembers(&view, list.Header, list.Members)
	pending := false
	for _, a := range askAll(ctx, list.Members) {
		etcdview.AddStatus(&view, a.url, a.status, a.err)
		pending = pending || a.roles != nil && !maps.Equal(a.roles, roles(list.Members))
	}
	result, err := view.Result()
	if err == nil && pending {
		s := result.Cluster.State()
		s.ChangePending = true
		result.Cluster, err = membership.Build(s)
	}
	return result, err
}

type answer struct {
	url    string
	status *pb.StatusResponse
	err    error
	roles  map[uint64]bool // in its own member list, if it votes and has a leader
}

func askAll(ctx context.Context, members []*pb.Member) []*answer {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var answers []*answer
	var wg sync.WaitGroup
	for _, m := range members {
		for _, url := range m.ClientURLs {
			a := &answer{url: url}
			answers = append(answers, a)
			wg.Go(func() { a.err = a.ask(ctx) })
		}
	}
	wg.Wait()
	return answers
}

func (a *answer) ask(ctx context.Context) error {
	client, err := Dial(a.url)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	resp, err := client.Status(ctx, a.url)
	if a.status = (*pb.StatusResponse)(resp); err != nil || resp.Leader == 0 {
		return err
	}
	if resp.IsLearner {
		return a.health(ctx)
	}
	own, err := client.MemberList(ctx, clientv3.WithSerializable())
	if err == nil {
		a.roles = roles(own.Members)
	}
	return err
}

// health has a learner read through the leader. Its status is not enough: one
// that is cut off names its last leader for good.
func (a *answer) health(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.url+"/health?exclude=NOSPACE", http.NoBody)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
		return errors.New("it cannot read through the leader") // no time-out, so its liveness stays unknown
	}
	return nil
}

// roles says of each member whether it is a learner.
func roles(members []*pb.Member) map[uint64]bool {
	learner := map[uint64]bool{}
	for _, m := range members {
		learner[m.ID] = m.IsLearner
	}
	return learner
}
