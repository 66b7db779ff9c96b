package e2e

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc/status"

	"github.com/raftguard/raftguard/e2e/harness"
	"github.com/raftguard/raftguard/membership"
)

// rawClusterClient neither retries nor converts errors, as etcd's client does.
func rawClusterClient(c *harness.Cluster, m *harness.Member) pb.ClusterClient {
	return pb.NewClusterClient(c.Client(m).ActiveConnection())
}

// forkListed returns a member as via's own list has it at this moment, or nil.
func forkListed(t *testing.T, c *harness.Cluster, via *harness.Member, id uint64) *pb.Member {
	list, err := rawClusterClient(c, via).MemberList(forkContext(t), &pb.MemberListRequest{})
	require.NoError(t, err)
	for _, m := range list.Members {
		if m.ID == id {
			return m
		}
	}
	return nil
}

// forkAddLearner adds a learner through via, ready to start.
func forkAddLearner(t *testing.T, c *harness.Cluster, via *harness.Member) *harness.Member {
	m := c.NewMember()
	added, err := c.Client(via).MemberAddAsLearner(forkContext(t), []string{m.PeerURL})
	require.NoError(t, err)
	peers := []string{m.Name + "=" + m.PeerURL}
	for _, listed := range added.Members {
		if listed.ID != added.Member.ID {
			peers = append(peers, listed.Name+"="+listed.PeerURLs[0])
		}
	}
	m.ID = membership.ID(added.Member.ID)
	m.Settings["initial-cluster"] = strings.Join(peers, ",")
	return m
}

// None of the requests is tried twice, and etcd's own checks are on.
func TestForkTakesHarmlessRequests(t *testing.T) {
	eachFork(t, func(t *testing.T, _, binary string) {
		c := harness.Start(t, harness.Config{Binary: binary, Voters: 3})
		c.AgeLinks()
		voters := slices.Clone(c.Members)
		random := rand.New(rand.NewPCG(1, 0))
		requests := 0
		next := func() *harness.Member {
			requests++
			return voters[random.IntN(len(voters))]
		}

		writing, stop := context.WithCancel(t.Context())
		var writer sync.WaitGroup
		defer writer.Wait()
		defer stop()
		client := c.Client(voters[1])
		writer.Go(func() {
			for writing.Err() == nil {
				_, _ = client.Put(writing, "load", "x") // it is only there to keep the log moving
				time.Sleep(2 * time.Millisecond)
			}
		})

		for range 62 {
			via := next()
			added, err := c.Client(via).MemberAddAsLearner(forkContext(t), []string{harness.FreeURL(t, false)})
			require.NoError(t, err, "request %d", requests)
			id := added.Member.ID
			require.NotNil(t, forkListed(t, c, via, id))

			via = next()
			moved := []string{harness.FreeURL(t, false)}
			_, err = c.Client(via).MemberUpdate(forkContext(t), id, moved)
			require.NoError(t, err, "request %d", requests)
			require.Equal(t, moved, forkListed(t, c, via, id).PeerURLs)

			via = next()
			_, err = c.Client(via).MemberRemove(forkContext(t), id)
			require.NoError(t, err, "request %d", requests)
			require.Nil(t, forkListed(t, c, via, id))
		}
		for range 4 {
			m := forkAddLearner(t, c, next())
			c.CatchUp(m)
			for _, verb := range []harness.Verb{harness.Promote, harness.Remove} {
				require.NoError(t, c.Make(forkContext(t), harness.Change{Verb: verb, Member: m.Name}, next()), "request %d", requests)
			}
			m.Kill()
		}
		_, err := c.Client(next()).MemberUpdate(forkContext(t), uint64(voters[2].ID), []string{voters[2].PeerURL})
		require.NoError(t, err)

		// The leader hands over before it goes.
		c.Lead(voters[0])
		voters = voters[1:]
		require.NoError(t, c.Make(forkContext(t), harness.Change{Verb: harness.Remove, Member: "a"}, next()))
		assert.Contains(t, c.Member("a").Log(), "leadership transfer finished")
		require.True(t, c.Writable(voters[0]))
		assert.Equal(t, 200, requests)
		assert.Zero(t, forkRefusals(c))
	})
}

// The same table holds for stock etcd, to the gRPC code.
func TestForkKeepsEtcdsErrors(t *testing.T) {
	eachFork(t, func(t *testing.T, release, guarded string) {
		for name, binary := range map[string]string{"stock": harness.Binary(t, release), "guarded": guarded} {
			t.Run(name, func(t *testing.T) {
				c := harness.Start(t, harness.Config{Binary: binary, Voters: 3})
				gone := c.Add(membership.Learner)
				require.NoError(t, c.Make(forkContext(t), harness.Change{Verb: harness.Remove, Member: gone.Name}, c.Member("a")))
				learner := uint64(c.Add(membership.Learner).ID)
				voter := uint64(c.Member("c").ID)
				taken := []string{c.Member("a").PeerURL}
				free := []string{harness.FreeURL(t, false)}
				for range 100 { // so that etcd takes the voter for caught up
					require.True(t, c.Writable(c.Member("c")))
				}

				for _, via := range c.Members[:2] {
					client := rawClusterClient(c, via)
					ctx := forkContext(t)
					expect := func(want error) func(any, error) {
						return func(_ any, got error) {
							t.Helper()
							assert.Equal(t, status.Convert(want).String(), status.Convert(got).String(), "through %s", via.Name)
							if binary != guarded {
								// Stock etcd can answer before raft counts the change as applied.
								// Raft then drops the next one, unless a write comes between.
								require.True(t, c.Writable(c.Member("a")))
							}
						}
					}
					notFound := expect(rpctypes.ErrGRPCMemberNotFound)
					for _, id := range []uint64{0, 42, uint64(gone.ID)} {
						notFound(client.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: id}))
						notFound(client.MemberPromote(ctx, &pb.MemberPromoteRequest{ID: id}))
						notFound(client.MemberUpdate(ctx, &pb.MemberUpdateRequest{ID: id, PeerURLs: free}))
					}
					expect(rpctypes.ErrGRPCPeerURLExist)(client.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: taken}))
					expect(rpctypes.ErrGRPCPeerURLExist)(client.MemberUpdate(ctx, &pb.MemberUpdateRequest{ID: voter, PeerURLs: taken}))
					expect(rpctypes.ErrGRPCTooManyLearners)(client.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: free, IsLearner: true}))
					expect(rpctypes.ErrGRPCMemberNotLearner)(client.MemberPromote(ctx, &pb.MemberPromoteRequest{ID: voter}))
					expect(rpctypes.ErrGRPCLearnerNotReady)(client.MemberPromote(ctx, &pb.MemberPromoteRequest{ID: learner}))
					badURLs := expect(rpctypes.ErrGRPCMemberBadURLs)
					badURLs(client.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{"no scheme"}}))
					if binary == guarded { // stock etcd does not survive these
						badURLs(client.MemberUpdate(ctx, &pb.MemberUpdateRequest{ID: voter, PeerURLs: []string{"no scheme"}}))
						badURLs(client.MemberUpdate(ctx, &pb.MemberUpdateRequest{ID: voter}))
					}
				}
			})
		}
	})
}

func TestForkChecksTheCallersRole(t *testing.T) {
	eachFork(t, func(t *testing.T, _, binary string) {
		config := guardAlone(binary)
		config.Voters = 2
		c := harness.Start(t, config)
		a := c.Member("a")
		_, err := c.Client(a).UserAdd(forkContext(t), "guest", "secret")
		require.NoError(t, err)
		c.EnableAuth("secret")
		login := func(user string, via *harness.Member) *clientv3.Client {
			var client *clientv3.Client
			c.Eventually("logging in", func(context.Context) error {
				client, err = clientv3.New(clientv3.Config{Endpoints: []string{via.ClientURL}, Username: user, Password: "secret", Logger: zap.NewNop()})
				return err
			})
			t.Cleanup(func() { _ = client.Close() })
			return client
		}
		for _, via := range c.Members {
			root := login("root", via)
			guest := login("guest", via)
			// The guard would refuse this one, and must not get to see it.
			_, err = guest.MemberUpdate(forkContext(t), uint64(a.ID), []string{a.PeerURL})
			require.ErrorIs(t, err, rpctypes.ErrPermissionDenied)
			_, err = rawClusterClient(c, via).MemberRemove(forkContext(t), &pb.MemberRemoveRequest{ID: uint64(a.ID)})
			require.ErrorIs(t, rpctypes.Error(err), rpctypes.ErrUserEmpty)

			added, err := root.MemberAddAsLearner(forkContext(t), []string{harness.FreeURL(t, false)})
			require.NoError(t, err)
			_, err = root.MemberRemove(forkContext(t), added.Member.ID)
			require.NoError(t, err)
		}
		assert.Zero(t, forkRefusals(c))

		// The path for followers is no way around the role, and takes bad input calmly.
		leader, err := login("root", a).Status(forkContext(t), a.ClientURL)
		require.NoError(t, err)
		post := func(clusterID uint64, body string) string {
			req, err := http.NewRequestWithContext(forkContext(t), http.MethodPost, a.PeerURL+"/raftguard/v1", strings.NewReader(body))
			require.NoError(t, err)
			req.Header.Set("X-Etcd-Cluster-ID", fmt.Sprintf("%x", clusterID))
			resp, err := http.DefaultClient.Do(req)
			require.NoError(t, err)
			defer func() { _ = resp.Body.Close() }()
			answer, err := io.ReadAll(resp.Body)
			require.NoError(t, err)
			return string(answer)
		}
		removal := fmt.Sprintf(`{"Remove":%d}`, uint64(c.Member("b").ID))
		assert.Contains(t, post(leader.Header.ClusterId, removal), "user name is empty")
		assert.Contains(t, post(1, removal), "not leader")
		assert.Contains(t, post(leader.Header.ClusterId, "{}"), "names no change")
		assert.Contains(t, post(leader.Header.ClusterId, "{"), "unexpected EOF")
	})
}

func TestForkTakesACertificatesCommonName(t *testing.T) {
	eachFork(t, func(t *testing.T, _, binary string) {
		config := guardAlone(binary)
		config.Voters = 2
		config.Certificate = harness.NewCertificate(t, "root")
		config.PeerTLS = true
		c := harness.Start(t, config)
		c.EnableAuth("secret")
		for _, via := range c.Members {
			added, err := c.Client(via).MemberAddAsLearner(forkContext(t), []string{harness.FreeURL(t, true)})
			require.NoError(t, err)
			_, err = c.Client(via).MemberAdd(forkContext(t), []string{c.Member("a").PeerURL})
			require.ErrorIs(t, err, rpctypes.ErrPeerURLExist)
			_, err = c.Client(via).MemberRemove(forkContext(t), added.Member.ID)
			require.NoError(t, err)
		}
		assert.Equal(t, 2, forkRefusals(c))
	})
}

func TestForksBarrierHasNoSideEffect(t *testing.T) {
	eachFork(t, func(t *testing.T, _, binary string) {
		config := guardAlone(binary)
		config.Voters = 1
		c := harness.Start(t, config)
		client := c.Client(c.Member("a"))
		ctx := forkContext(t)
		lease, err := client.Grant(ctx, 600)
		require.NoError(t, err)
		put, err := client.Put(ctx, "leased", "x", clientv3.WithLease(lease.ID))
		require.NoError(t, err)
		time.Sleep(3 * time.Second)
		before, err := client.TimeToLive(ctx, lease.ID)
		require.NoError(t, err)
		require.Less(t, before.TTL, int64(598))

		for range 10 {
			_, err = client.MemberAdd(ctx, []string{harness.FreeURL(t, false)})
			require.ErrorIs(t, err, rpctypes.ErrUnhealthy)
		}
		after, err := client.TimeToLive(ctx, lease.ID)
		require.NoError(t, err)
		assert.LessOrEqual(t, after.TTL, before.TTL, "the lease was renewed")
		assert.Equal(t, put.Header.Revision, after.Revision)
		assert.Equal(t, put.Header.RaftTerm, after.RaftTerm)
	})
}

// BenchmarkFork sends the same requests to a stock and a guarded cluster of three
// in turn, so that a noisy moment hits both, and reports the medians.
func BenchmarkFork(b *testing.B) {
	for _, release := range forkReleases() {
		b.Run(release, func(b *testing.B) {
			stock := harness.Start(b, harness.Config{Binary: harness.Binary(b, release), Voters: 3})
			guarded := harness.Start(b, harness.Config{Binary: forkBinary(b, release), Voters: 3})
			guarded.AgeLinks()
			for receiver, via := range []string{"leader", "follower"} {
				b.Run(via, func(b *testing.B) {
					var stockTimes, guardedTimes []time.Duration
					for b.Loop() {
						stockTimes = append(stockTimes, timeRequests(b, stock, stock.Members[receiver]))
						guardedTimes = append(guardedTimes, timeRequests(b, guarded, guarded.Members[receiver]))
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(medianMilliseconds(stockTimes), "stock-ms")
					b.ReportMetric(medianMilliseconds(guardedTimes), "guarded-ms")
					b.ReportMetric(medianMilliseconds(guardedTimes)/medianMilliseconds(stockTimes), "times")
				})
			}
		})
	}
}

// timeRequests returns the mean time of adding a learner, removing it, and
// updating a voter, which needs every other voter proved.
func timeRequests(b *testing.B, c *harness.Cluster, via *harness.Member) time.Duration {
	ctx := forkContext(b)
	client := c.Client(via)
	urls := []string{harness.FreeURL(b, false)}
	voter := c.Member("c")
	var total time.Duration
	timed := func(request func() error) {
		// Stock etcd can drop a change that follows another at once, and never answer.
		require.True(b, c.Writable(via))
		start := time.Now()
		require.NoError(b, request())
		total += time.Since(start)
	}
	var added *clientv3.MemberAddResponse
	timed(func() (err error) {
		added, err = client.MemberAddAsLearner(ctx, urls)
		return err
	})
	timed(func() error {
		_, err := client.MemberRemove(ctx, added.Member.ID)
		return err
	})
	timed(func() error {
		_, err := client.MemberUpdate(ctx, uint64(voter.ID), []string{voter.PeerURL})
		return err
	})
	return total / 3
}

func medianMilliseconds(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}
