package read

import (
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/internal/etcd/evidence"
	"github.com/raftguard/raftguard/internal/etcd/known"
)

// readFailure reads what etcdctl or talosctl prints for a member that did not answer.
func (s *scanner) readFailure(line string) bool {
	if _, rest, found := strings.Cut(line, "Failed to get the status of endpoint "); found {
		endpoint, cause, _ := strings.Cut(rest, " ")
		s.addFailure(endpoint, cause)
		return true
	}
	return s.readTalosFailure(line)
}

func (s *scanner) addFailure(endpoint, text string) {
	cause := CauseOf(text)
	// etcdctl reports a bad certificate as a time-out. The true cause is in the
	// log line before, whose own "target" may name another endpoint.
	if s.loginFailed {
		cause = evidence.Unexplained
	}
	s.loginFailed = false
	s.facts.AddFailure(evidence.Failure{At: s.at, Endpoint: endpoint, Cause: cause})
	s.addMembersError(text)
}

// addMembersError adds the known error, if any, that one member gave to one call.
func (s *scanner) addMembersError(text string) {
	// Every healthy learner gives this one.
	if strings.Contains(text, "not supported for learner") {
		return
	}
	if e := known.Find(text); e != nil {
		s.facts.AddError(evidence.SeenError{Error: e, At: s.at, MayBeOver: true})
	}
}

// talosFailure has the node, in its present form or its former one, and the error.
var talosFailure = lazyPattern(`^(?:.*\berror from node "?(\S+?)"?: |\* "?(\S+?)"?: (rpc error))(.*)$`)

func (s *scanner) readTalosFailure(line string) bool {
	if !strings.Contains(line, "error from node ") && !strings.HasPrefix(line, "* ") {
		return false
	}
	parts := talosFailure().FindStringSubmatch(line)
	if parts == nil {
		return false
	}
	s.facts.AddPlatform(advice.Talos)
	s.addFailure(parts[1]+parts[2], parts[4])
	return true
}
