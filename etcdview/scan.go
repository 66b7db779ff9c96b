package etcdview

import (
	"strconv"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// A scanner reads one source from start to end, and looks at each byte a
// bounded number of times. Each form has a method that takes the lines that
// are its own. A line that none takes is prose, unless it looks like a member.
type scanner struct {
	view *View
	at   place

	unended bool // the line has no newline, so the input may be cut off in it
	blanks  int  // blank lines before this one
	logged  bool // since the last failure, a log line has told of a login or certificate error

	rows   *rowRun // the member rows being read, in any form
	table  *table
	talos  *talosTable
	fields *fieldsDoc
}

func (s *scanner) fail(format string, args ...any) { s.view.fail(s.at, format, args...) }

func (s *scanner) scan(data []byte) {
	text := decode(data)
	if strings.Contains(text, "\x00") {
		s.fail("this is not text, or it mixes encodings; save it as UTF-8")
	}
	s.at.line = 1
	for text != "" && s.view.err == nil {
		line, rest, ended := strings.Cut(text, "\n")
		s.unended = !ended
		text = s.jsonOrLine(text, len(line), rest)
		s.at.line++
	}
	s.at.line--
	s.endBlocks()
}

// jsonOrLine reads the line that text starts with, and any further lines that
// JSON in it runs over. It returns what follows.
func (s *scanner) jsonOrLine(text string, lineEnd int, rest string) string {
	for s.view.err == nil {
		start := jsonStart(text, lineEnd)
		if start < 0 || s.isRow(text[:start]) {
			break
		}
		s.before(text[:start])
		size := s.json(text[start:])
		s.at.line += strings.Count(text[start:start+size], "\n")
		text, lineEnd = text[start+size:], lineEnd-start-size
		if lineEnd < 0 {
			line, after, ended := strings.Cut(text, "\n")
			lineEnd, rest, s.unended = len(line), after, !ended
		}
		if strings.TrimSpace(text[:lineEnd]) == "" {
			return rest
		}
	}
	s.line(text[:lineEnd])
	return rest
}

// isRow reports whether JSON that follows text is inside a row, in a name.
func (s *scanner) isRow(text string) bool {
	return strings.Contains(text, "started") && memberStart.MatchString(text) || strings.HasPrefix(text, `"Name"`)
}

// before reads what stands in front of JSON on its line.
func (s *scanner) before(text string) {
	if strings.TrimSpace(text) != "" {
		s.line(text)
	}
}

func (s *scanner) line(line string) {
	line = strings.TrimLeft(strings.TrimRight(line, " \t\\/`"), " \t`")
	if line == "" {
		s.blanks++
		return
	}
	// Standard error can land in the middle of any output.
	if s.failureLine(line) || s.logLine(line) {
		return
	}
	switch {
	case s.tableLine(line), s.fieldsLine(line), s.talosLine(line):
	case s.memberLine(line), s.v2Line(line):
	default:
		s.fragment(line)
		s.endBlocks()
		if !s.statusLine(line) && !s.healthLine(line) && !s.alarmLine(line) && !s.eventLine(line) {
			s.stray(line)
		}
	}
	s.blanks = 0
}

// endBlocks closes whatever runs over several lines.
func (s *scanner) endBlocks() {
	s.endTable()
	s.endFields()
	s.endRows()
	s.talos = nil
}

func parseHex(text string) (membership.ID, bool) {
	n, err := strconv.ParseUint(text, 16, 64)
	return membership.ID(n), err == nil
}

func parseBool(text string) (value, ok bool) {
	return strings.EqualFold(text, "true"), strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

func isBool(text string) bool {
	_, ok := parseBool(text)
	return ok
}

func parseIndex(text string) (membership.Index, bool) {
	n, err := strconv.ParseUint(text, 10, 64)
	return membership.IndexAt(n), err == nil
}

// lastWord returns what follows a prompt.
func lastWord(text string) string { return text[strings.LastIndexAny(text, " \t")+1:] }

func splitTrim(text, separator string) []string {
	const mostFields = 64 // more than any row has; the rest stays in the last
	fields := strings.SplitN(text, separator, mostFields)
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	return fields
}
