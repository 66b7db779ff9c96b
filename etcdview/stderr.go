package etcdview

import (
	"regexp"
	"strings"
)

// failureLine reads what "endpoint status" prints for a member that did not answer.
func (s *scanner) failureLine(line string) bool {
	_, rest, found := strings.Cut(line, "Failed to get the status of endpoint ")
	if !found {
		return false
	}
	url, cause, _ := strings.Cut(rest, " ")
	// etcdctl reports a bad certificate as a time-out. The true cause is in the
	// log line before, whose own "target" may name another endpoint.
	if s.logged {
		cause = barriers[0]
	}
	s.logged = false
	s.view.addFailure(s.at, url, cause)
	return true
}

var logStart = regexp.MustCompile(`^(\{\\?"level|\d{4}[-/]\d\d[-/]\d\d[ T][\d:.]+ [CEWNID] \| |[EWI]\d{4} \d\d:|WARNING: \d{4})`)

// logLine reads the client's log in its text forms, or JSON that was cut short.
func (s *scanner) logLine(line string) bool {
	if !logStart.MatchString(line[:min(len(line), 64)]) {
		return false
	}
	s.logEntry(line)
	return true
}

func (s *scanner) logEntry(text string) {
	if _, cause, found := strings.Cut(text, `"error"`); found {
		text = cause
	}
	s.logged = s.logged || barred(text)
}

func (s *scanner) healthLine(line string) bool {
	if before, _, found := strings.Cut(line, " is healthy: successfully committed"); found {
		s.view.addHealth(s.at, lastWord(before), true, "")
		return true
	}
	before, cause, found := strings.Cut(line, " is unhealthy: ")
	if found {
		s.logged = false
		s.view.addHealth(s.at, lastWord(before), false, cause)
	}
	return found
}

// alarmLine reads "alarm list". Prose that mentions an alarm raises none.
func (s *scanner) alarmLine(line string) bool {
	if !strings.Contains(line, "memberID:") && !strings.HasPrefix(line, "alarm:") {
		return false
	}
	return s.view.takeAlarms(s.at, line) != line
}
