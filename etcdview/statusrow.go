package etcdview

import (
	"regexp"
	"slices"
	"strings"
)

var statusStart = regexp.MustCompile(`, *([0-9a-fA-F]{1,16}), *v?\d+\.\d+`)

// statusLine reads a row of "endpoint status" in the simple form. The columns
// between the version and the first flag, and after the errors, vary by release.
func (s *scanner) statusLine(line string) bool {
	if !strings.Contains(line, ",") {
		return false
	}
	at := statusStart.FindStringSubmatchIndex(line)
	if at == nil {
		return false
	}
	fields := splitTrim(line[at[2]:], ",")
	flag := slices.IndexFunc(fields, isBool)
	if flag < 0 && len(fields[0]) < 12 {
		return false // prose that has numbers in it
	}
	cells := map[column]string{colEndpoint: lastWord(line[:at[0]]), colID: fields[0], colVersion: fields[1]}
	tail := fields[max(flag, 0):]
	switch n := len(tail); {
	case flag == 3 && n == 3 && !isBool(tail[1]): // 3.3
		cells[colLeads], cells[colIndex] = tail[0], tail[2]
	case flag < 0, n < 5, n == 5 && (flag > 3 || s.unended), flag > 3 && !isBool(tail[n-1]) && s.unended:
		s.fail("this status row is cut off; %s", runStatus)
		return true
	default:
		errors := tail[5:]
		if flag > 3 && n >= 8 && isBool(tail[n-1]) { // 3.6 ends on the downgrade's target and flag
			errors = tail[5 : n-2]
		}
		cells[colLeads], cells[colLearner], cells[colIndex], cells[colErrors] = tail[0], tail[1], tail[3], strings.Join(errors, ", ")
	}
	s.addStatusCells(s.at, cells)
	return true
}

// addStatusCells adds a status row of the simple or the table form.
func (s *scanner) addStatusCells(at place, cells map[column]string) {
	st := status{at: at, version: cells[colVersion]}
	var okID, okIndex bool
	st.id, okID = parseHex(cells[colID])
	st.index, okIndex = parseIndex(cells[colIndex])
	leads, okLeads := parseBool(cells[colLeads])
	learnerText, hasLearner := cells[colLearner]
	learner, okLearner := parseBool(learnerText)
	if !okID || !okIndex || !okLeads || hasLearner && !okLearner {
		s.view.fail(at, "this status row is cut off, or its ID, index or flags cannot be read; %s", runStatus)
		return
	}
	if hasLearner {
		st.role = roleOf(learner)
	}
	if leads {
		st.leader = st.id
	}
	errors, hasErrors := cells[colErrors]
	st.led = hasErrors // a member with no leader would list that
	s.view.addStatus(st, cells[colEndpoint], errors)
}
