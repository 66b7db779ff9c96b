package read

import (
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/evidence"
	"github.com/raftguard/raftguard/membership"
)

// healthForm is "endpoint health" in the simple form.
type healthForm struct{}

func (f *healthForm) read(s *scanner, line string) bool {
	before, _, healthy := strings.Cut(line, " is healthy: successfully committed")
	cause := ""
	if !healthy {
		var unhealthy bool
		before, cause, unhealthy = strings.Cut(line, " is unhealthy: ")
		if !unhealthy {
			return false
		}
	}
	s.begin(f)
	s.addHealth(s.at, lastWord(before), healthy, cause)
	return true
}

func (*healthForm) end(*scanner) {}

// addHealth adds one result of "endpoint health", in any form.
func (s *scanner) addHealth(at evidence.Place, endpoint string, healthy bool, cause string) {
	s.loginFailed = false
	s.addMembersError(cause)
	AddHealth(s.facts, at, endpoint, healthy, cause)
}

// AddHealth adds the result of a read through raft at an endpoint. Unhealthy is
// not down: a live learner fails it, and so does everyone when there is no quorum.
func AddHealth(facts *evidence.Set, at evidence.Place, endpoint string, healthy bool, cause string) {
	proof := evidence.Proof{At: at, Endpoint: endpoint, Outcome: evidence.FailedUnlessLearner}
	_, alarms, alarmed := strings.Cut(cause, "Active Alarm(s):")
	lower := strings.ToLower(cause)
	switch {
	case healthy, alarmed: // etcdctl looks at alarms only once its read has succeeded
		proof.Outcome = evidence.Passed
	case strings.Contains(lower, "not supported for learner"):
		proof.Outcome = evidence.RefusedAsLearner
	case saysNothingOfLiveness(lower):
		proof.Outcome = evidence.NotTried
	case CauseOf(cause) == evidence.Refused:
		proof.Outcome = evidence.NotListening
	}
	facts.AddProof(proof)
	for _, t := range []membership.AlarmType{membership.NoSpace, membership.Corrupt} {
		if strings.Contains(alarms, string(t)) {
			facts.AddAlarm(at, membership.Alarm{Type: t})
		}
	}
}

// isHealthSummary reports whether the line is the one that etcdctl prints after
// health results that were read, if any is unhealthy.
func isHealthSummary(line string, facts *evidence.Set) bool {
	return strings.Contains(line, "Error: unhealthy cluster") && facts.HasProofs()
}
