package etcdlive_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/diagnose"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

func (v view) findings() []diagnose.Code {
	var codes []diagnose.Code
	for _, f := range v.Findings {
		codes = append(codes, f.Code)
	}
	return codes
}

func TestTheLeadersListWinsOverAStaleOne(t *testing.T) {
	m := three(t)
	m[1].list = m[:2]
	m[1].client.handle(readPath, timedOut)
	got := look(t, from(m[1].client))
	assert.Equal(t, "up unknown up", got.liveness)
	assert.False(t, got.Cluster.State().ChangePending, "the stuck member must stay removable")
	assert.Equal(t, []string{m[2].client.url}, got.ClientURLs[3])
}

func TestListsOfCurrentMembersThatDifferAreAPendingChange(t *testing.T) {
	m := three(t)
	m[1].list = m[:2]
	assert.True(t, look(t, from(m[0].client)).Cluster.State().ChangePending)
}

func TestEndpointsOfTwoClusters(t *testing.T) {
	one := mocks(t, "http")[0]
	other := mocks(t, "http")[0]
	other.cluster = 8
	_, err := observe(from(one.client, other.client))
	require.ErrorContains(t, err, "two clusters, with the IDs 8 and 9")
	assert.ErrorIs(t, err, membership.ErrInvalid)
}

func TestAMemberThatRunsAClusterOfItsOwn(t *testing.T) {
	for name, cluster := range map[string]int{"forced, with the same ID": 9, "started afresh": 8} {
		m := three(t)
		m[2].cluster = cluster
		m[2].leader = 3
		m[2].list = m[2:]
		for _, endpoints := range [][]*server{{m[1].client}, {m[2].client, m[0].client}} {
			got := look(t, from(endpoints...))
			assert.Equal(t, "up up unknown", got.liveness, name)
			assert.Equal(t, []diagnose.Code{diagnose.TwoClusters}, got.findings(), name)
		}
	}
}

func TestASurvivorThatWasLeftBehind(t *testing.T) {
	m := three(t)
	m[0].list = m[:1]
	m[1].leader = 0
	m[1].client.handle(readPath, timedOut)
	m[2].kill()
	got := look(t, from(m[1].client))
	assert.Equal(t, "up", got.liveness)
	assert.Equal(t, []diagnose.Code{diagnose.TwoClusters}, got.findings())
}

func TestRestartedSurvivors(t *testing.T) {
	t.Parallel()
	m := mocks(t, "http", "http", "http", "http", "http")
	for _, survivor := range m[:2] {
		survivor.leader = 0
		survivor.client.handle(anyPath, hang)
	}
	for _, dead := range m[2:] {
		dead.kill()
	}
	m[1].index = 1234567
	metricsPort := newServer(t, "http", http.NotFound)
	metricsPort.handle("/metrics", m[1].metrics())

	got := look(t, impatiently(m[0].peer, metricsPort))
	assert.Equal(t, "up up down down down", got.liveness)
	assert.Equal(t, quorum.Lost, got.Cluster.Quorum().Status())
	assert.Equal(t, membership.Index{}, got.Cluster.Members()[0].Index)
	assert.Equal(t, membership.IndexAt(1234567), got.Cluster.Members()[1].Index)
}

// The reply names no member, and a dead member's peer URL may lead to a live one.
func TestAReadAtAPeerPortProvesNobody(t *testing.T) {
	m := three(t)
	m[2].kill()
	m[2].peer = m[1].peer
	m[1].peer.handle(peerReadPath, reply(200, "false"))
	got := look(t, from(m[0].client))
	assert.Equal(t, "up up unknown", got.liveness)
	assert.False(t, membership.Check(got.Cluster, membership.Stop(2)).Allowed())
}

// k3s has one authority for clients, and another for peers.
func TestAPeerPortThatWantsAnotherCertificateIsNotSilent(t *testing.T) {
	m := three(t)
	m[2].client.Close()
	m[2].peer = newServer(t, "https", m[2].answerPeer)
	got := look(t, from(m[0].client))
	assert.Equal(t, "up up unknown", got.liveness)
	assert.Contains(t, got.notes, "peer certificate")

	// Here we accept its certificate, and it hangs up on us.
	m[2].peer.handle(anyPath, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	c := from(m[0].client)
	c.TLS = from(m[2].peer).TLS
	assert.Equal(t, "up up unknown", look(t, c).liveness)
}

// A member of --initial-cluster has a name before it has ever run.
func TestAFounderThatNeverRanIsDown(t *testing.T) {
	m := three(t)
	m[2].kill()
	list := strings.Replace(m[0].members(`"%d"`), `"`+m[2].client.url+`"`, "", 1)
	for _, voter := range m[:2] {
		voter.client.handle(listPath, reply(200, fmt.Sprintf(`{"header":{"cluster_id":"9","member_id":"%d"},"members":%s}`, voter.id, list)))
	}
	assert.Equal(t, "up up down", look(t, from(m[0].client)).liveness)
}

func TestATunnelComesFirstAmongTheClientURLs(t *testing.T) {
	m := three(t)
	tunnel := newServer(t, "http", m[0].answerClient)
	assert.Equal(t, []string{m[0].client.url}, look(t, from(tunnel)).ClientURLs[1])
	m[0].client.Close()
	assert.Equal(t, []string{tunnel.url, m[0].client.url}, look(t, from(tunnel)).ClientURLs[1])
}

func TestTheFurthestListCountsWithoutALeader(t *testing.T) {
	t.Parallel()
	m := mocks(t, "http", "http", "http", "http", "http")
	m[0].leader = 0
	m[0].list = m[:4]
	m[1].leader = 0
	m[1].index++
	for _, dead := range m[2:] {
		dead.kill()
	}
	assert.Equal(t, "up up down down down", look(t, from(m[0].client)).liveness)

	// A peer port shows no index, so its list may be the newer or the older.
	m[1].client.Close()
	assert.True(t, look(t, from(m[0].client)).Cluster.State().Incomplete)
}
