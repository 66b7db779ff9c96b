package live

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/membership"
)

var (
	errSilent    = errors.New("no answer: timed out")
	errNoGateway = errors.New("it has no JSON gateway")
	errTooLarge  = errors.New("its reply is over 16 MiB, or has over 1,000 members")
	errDenied    = errors.New("authentication is needed, or failed")
)

// call posts a request to the gateway or, if that is nil, gets the path. Its
// errors never hold a credential.
func (p *Prober) call(ctx context.Context, base, path, token string, request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, p.config.Timeout)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	method := http.MethodPost
	if request == nil {
		method, body = http.MethodGet, nil
	}
	req, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if token != "" && p.trusted(base) {
		req.Header.Set("Authorization", token)
	}
	resp, err := p.client.Do(req)
	if err != nil {
		return transportError(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.ContentLength > etcdview.MaxBytes {
		return errTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, etcdview.MaxBytes+1))
	switch {
	case err != nil:
		return transportError(err)
	case len(data) > etcdview.MaxBytes, bytes.Count(data, []byte("{")) > 2*membership.MaxMembers:
		return errTooLarge
	case resp.StatusCode != http.StatusOK:
		return replyError(resp.StatusCode, data)
	case json.Unmarshal(data, reply) != nil:
		return errors.New("its reply is not etcd's")
	}
	return nil
}

// trusted reports whether a URL may be sent credentials: a plain one that was
// only discovered may not, if the caller uses HTTPS.
func (p *Prober) trusted(base string) bool {
	secure := func(u string) bool { return strings.HasPrefix(u, "https:") }
	return secure(base) || slices.Contains(p.given, base) || !slices.ContainsFunc(p.given, secure)
}

// A dialError says that no connection was made.
type dialError struct{ error }

// silent reports whether err means that nothing answered at the URL. A dial can
// also fail for a reason of this machine's, such as too many open files.
func silent(err error) bool {
	var dial dialError
	return errors.Is(err, errSilent) || errors.As(err, &dial) && nobodyThere.MatchString(dial.Error())
}

var nobodyThere = regexp.MustCompile(`refused|no route to host|unreachable|host is down|time`)

func transportError(err error) error {
	var dns *net.DNSError
	var op *net.OpError
	var wrapped *url.Error
	switch {
	case errors.As(err, &dns):
		return errors.New("its name does not resolve from here")
	case errors.Is(err, context.DeadlineExceeded):
		return errSilent
	case errors.As(err, &op) && op.Op == "dial":
		return dialError{op.Err}
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("tls: it speaks plain HTTP")
	case errors.As(err, &wrapped) && strings.Contains(err.Error(), "tls: "):
		return fmt.Errorf("%.200s", strings.Trim(fmt.Sprintf("%+q", wrapped.Err), `"`))
	}
	// Other errors can quote what the server sent.
	return errors.New("the connection broke, as it does when the scheme is wrong or a client certificate is missing")
}

// knownErrors are the only words of a server's that are passed on.
var knownErrors = regexp.MustCompile(`etcdserver: (no leader|request timed out|server stopped|too many requests|` +
	`rpc not supported for learner|authentication is not enabled)`)

var denials = regexp.MustCompile(`user name is empty|permission denied|invalid auth token|authentication failed|revision of auth store is old`)

func replyError(code int, body []byte) error {
	switch {
	case code/100 == 3:
		return errors.New("it answers with a redirect, which is not followed")
	case code == http.StatusNotFound || code == http.StatusMethodNotAllowed:
		return errNoGateway
	case bytes.Contains(body, []byte("CommonName")):
		return errors.New("with authentication on, the gateway rejects a client certificate that has a common name")
	case denials.Match(body) || code == http.StatusUnauthorized:
		return errDenied
	case knownErrors.Match(body):
		return errors.New(string(knownErrors.Find(body)))
	}
	return fmt.Errorf("it answers with HTTP status %d", code)
}

// The gateway's messages, with the getters that etcdview reads.

type header struct {
	ClusterID uint64 `json:"cluster_id,string"`
	MemberID  uint64 `json:"member_id,string"`
}

func (h header) GetClusterId() uint64 { return h.ClusterID }
func (h header) GetMemberId() uint64  { return h.MemberID }

type memberList struct {
	Header  header
	Members []member
}

type member struct {
	ID                   uint64 `json:",string"`
	Name                 string
	PeerURLs, ClientURLs []string
	IsLearner            bool
}

func (m member) GetID() uint64           { return m.ID }
func (m member) GetName() string         { return m.Name }
func (m member) GetPeerURLs() []string   { return m.PeerURLs }
func (m member) GetClientURLs() []string { return m.ClientURLs }
func (m member) GetIsLearner() bool      { return m.IsLearner }

type status struct {
	Header    header
	Version   string
	Leader    uint64 `json:",string"`
	RaftIndex uint64 `json:",string"`
	IsLearner bool
	Errors    []string
}

func (s status) GetHeader() header    { return s.Header }
func (s status) GetVersion() string   { return s.Version }
func (s status) GetLeader() uint64    { return s.Leader }
func (s status) GetRaftIndex() uint64 { return s.RaftIndex }
func (s status) GetIsLearner() bool   { return s.IsLearner }
func (s status) GetErrors() []string  { return s.Errors }
