package etcdview

import (
	"regexp"
	"strings"
)

// jsonStart returns where an object with a key, or a list of objects, starts in
// the first lineEnd bytes of text, or -1.
func jsonStart(text string, lineEnd int) int {
	for from := 0; ; {
		i := strings.IndexAny(text[from:lineEnd], "{[")
		if i < 0 {
			return -1
		}
		start := from + i
		next := strings.TrimLeft(text[start+1:], " \t\n")
		if next != "" && (text[start] == '{' && next[0] == '"' || text[start] == '[' && next[0] == '{') {
			return start
		}
		from = start + 1
	}
}

// etcd's JSON nests five deep. Anything much deeper is something else.
const deepest = 32

// A span is the extent of a JSON value, found without decoding it.
type span struct {
	size    int
	whole   bool // its brackets close
	deep    bool
	objects int
}

// spanOf stops at the bracket that closes the first, or where text can no longer be JSON.
func spanOf(text string) span {
	var sp span
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\n':
			sp.size = i
			return sp
		case inString && c == '\\' && i+1 < len(text) && text[i+1] != '\n':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
			sp.deep = sp.deep || depth > deepest
			if c == '{' {
				sp.objects++
			}
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				sp.size, sp.whole = i+1, true
				return sp
			}
		case strings.IndexByte(" \t\n,:+-.0123456789Eaeflnrstu", c) < 0:
			sp.size = i
			return sp
		}
	}
	sp.size = len(text)
	return sp
}

var (
	logKey = regexp.MustCompile(`^\{\s*"(level|ts|time|msg|log)"`)
	// dataKey matches JSON that must not be passed over.
	dataKey = regexp.MustCompile(`(?i)"(members|peer_?URLs|raftIndex|cluster_id|role|alarms)"\s*:|"Endpoint"\s*:\s*"[^"]*"\s*,\s*"Status"`)
)

// json reads the JSON that text starts with, and returns its length.
func (s *scanner) json(text string) int {
	sp := spanOf(text)
	if end := strings.LastIndexByte(text[:sp.size], '\n'); !sp.whole && end > 0 {
		sp.size = end // the line that broke it may be a row
	}
	doc := text[:sp.size]
	switch {
	case logKey.MatchString(doc[:min(len(doc), 64)]) && (sp.whole || !strings.Contains(doc, "\n")):
		s.logEntry(doc)
	case sp.objects > most && dataKey.MatchString(doc):
		s.fail(tooMany)
	case sp.whole && !sp.deep && sp.objects <= most && s.document(doc):
	case dataKey.MatchString(doc):
		s.fail("the JSON that starts here is cut off, edited, or in a form that is not known; give it whole, as etcdctl or raftguard wrote it")
	}
	return sp.size
}
