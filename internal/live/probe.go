package live

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/membership"
)

// mostURLs bounds how many URLs one observation calls.
const mostURLs = 4 * membership.MaxMembers

// An answer is what one URL said.
type answer struct {
	list      memberList
	listErr   error
	status    status
	statusErr error
}

// A round is one observation. Every URL is called as soon as it is known, so
// members that are dead or frozen cost one time-out between them.
type round struct {
	*Prober
	wg      sync.WaitGroup
	mu      sync.Mutex
	answers map[string]*answer
	cluster uint64 // the ID that the first given endpoint showed

	answeredAt map[uint64]string // a URL of each member whose status counts
}

// Observe discovers the members from the endpoints, and asks them all at once.
func (p *Prober) Observe(ctx context.Context) (etcdview.Result, error) {
	loginErr := p.login(ctx)
	if errors.Is(loginErr, errDenied) {
		return etcdview.Result{}, errors.New("the login failed: wrong user name or password")
	}
	r := &round{Prober: p, answers: map[string]*answer{}, answeredAt: map[uint64]string{}}
	for _, base := range p.given {
		r.visit(ctx, base)
	}
	r.wg.Wait()
	for _, a := range r.answers {
		if errors.Is(a.statusErr, errDenied) {
			p.token = "" // it may have expired
		}
	}
	result, err := r.conclude(loginErr)
	if err != nil {
		return result, err
	}
	return r.confirmLearners(ctx, result)
}

// login gets a token from the first endpoint to give one. That takes a quorum,
// so a failure is not the end: some releases answer without a token.
func (p *Prober) login(ctx context.Context) error {
	if p.config.User == "" || p.token != "" {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		Token string
		err   error
	}
	outcomes := make(chan outcome, len(p.given))
	for _, base := range p.given {
		go func() {
			var o outcome
			o.err = p.call(ctx, base, "/v3/auth/authenticate", "", map[string]string{"name": p.config.User, "password": p.config.Password}, &o)
			outcomes <- o
		}()
	}
	var err error
	for range p.given {
		o := <-outcomes
		if err = o.err; err == nil || errors.Is(err, errDenied) {
			p.token = o.Token
			return err
		}
		if strings.HasSuffix(err.Error(), "authentication is not enabled") {
			return nil
		}
	}
	return err
}

// visit calls a URL, once, and then the client URLs in its member list.
func (r *round) visit(ctx context.Context, base string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answers[base] != nil || len(r.answers) >= mostURLs {
		return
	}
	a := &answer{}
	r.answers[base] = a
	r.wg.Add(2)
	go func() {
		defer r.wg.Done()
		if a.statusErr = r.call(ctx, base, "/v3/maintenance/status", r.token, struct{}{}, &a.status); a.statusErr == nil && a.status.Header.MemberID == 0 {
			a.statusErr = errors.New("its reply is not etcd's")
		}
	}()
	go func() {
		defer r.wg.Done()
		// Left as it is, the request is not linearizable, so it needs no quorum.
		a.listErr = r.call(ctx, base, "/v3/cluster/member/list", r.token, struct{}{}, &a.list)
		switch {
		case a.listErr != nil:
		case len(a.list.Members) > membership.MaxMembers:
			a.listErr = errTooLarge
		case len(a.list.Members) == 0:
			a.listErr = errors.New("its reply is not etcd's")
		case r.follows(base, a.list.Header):
			for _, m := range a.list.Members {
				for _, url := range baseURLs(m.ClientURLs) {
					r.visit(ctx, url)
				}
			}
		}
	}()
}

// follows reports whether the members that a URL lists are to be called. A
// stranger that answers at a member's URL does not get to name more.
func (r *round) follows(base string, h header) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.Contains(r.given, base) && r.cluster == 0 {
		r.cluster = h.ClusterID
	}
	return h.ClusterID == r.cluster && r.trusted(base)
}

func (r *round) urls() []string { return slices.Sorted(maps.Keys(r.answers)) }

func baseURLs(raw []string) []string {
	var urls []string
	for _, u := range raw {
		if base, ok := baseURL(u); ok {
			urls = append(urls, base)
		}
	}
	return urls
}
