package etcdview

import (
	"slices"
	"strings"
)

// A column is a table's heading.
type column string

const (
	colID       column = "ID"
	colState    column = "STATUS"
	colName     column = "NAME"
	colPeers    column = "PEER ADDRS"
	colClients  column = "CLIENT ADDRS"
	colLearner  column = "IS LEARNER"
	colEndpoint column = "ENDPOINT"
	colVersion  column = "VERSION"
	colLeads    column = "IS LEADER"
	colIndex    column = "RAFT INDEX"
	colErrors   column = "ERRORS"
	colHealth   column = "HEALTH"
	colError    column = "ERROR"
)

// A table is etcdctl's, in ASCII or Unicode, or the same as Markdown.
type table struct {
	header []column
	at     place
	kind   column // the heading that tells it apart: colState, colLeads, colHealth, or "" for one that is not read
	boxed  bool   // a border is under the header, so one ends the table
	rows   int

	// A row is held back until the next starts, since a long cell wraps.
	held   map[column]*strings.Builder
	heldAt place
}

// tableLine takes a border, a header or a row. What stands before the first
// bar is a prompt.
func (s *scanner) tableLine(line string) bool {
	t := s.table
	if isBorder(line) {
		switch {
		case t == nil:
			s.endBlocks()
		case t.rows == 0:
			t.boxed = line[0] != '|' && line[0] != '-'
		default:
			t.boxed = false
			s.endBlocks()
		}
		return true
	}
	_, body, found := strings.Cut(line, "|")
	if !found {
		return false
	}
	cells := splitTrim(strings.TrimSuffix(body, "|"), "|")
	if header := headerOf(cells); header != nil {
		s.endBlocks()
		s.table, header.at = header, s.at
		return true
	}
	switch {
	case t == nil && len(cells) > 2 && slices.ContainsFunc(cells, isLongID) && slices.ContainsFunc(cells, isRowWord):
		s.fail("this table row has no header above it, so rows may be missing too; give the whole table")
	case t == nil, line[0] != '|' && len(cells) != len(t.header) && !slices.ContainsFunc(cells, isLongID):
		return false
	case len(cells) != len(t.header) || !strings.HasSuffix(line, "|") && (t.boxed || s.unended):
		s.fail("this table row is cut off or wrapped, or has other columns than its header; give the whole table, from a wide terminal or a file")
	default:
		s.tableRow(cells)
	}
	return true
}

func isLongID(cell string) bool {
	_, ok := parseHex(cell)
	return ok && len(cell) >= 12
}

func isRowWord(cell string) bool { return isBool(cell) || strings.HasSuffix(cell, "started") }

// isBorder reports whether the line ends in a run of rule characters.
func isBorder(line string) bool {
	// With what Windows code pages make of the Unicode ones.
	const rule = "+-|:= ─┌┬┐├┼┤└┴┘" + "ΓöÇî¼É£╝ñÿ" + "â”€Œ¬œ¤˜´\u0090" + "Ô"
	prompt := strings.TrimRight(line, rule)
	drawn := line[len(prompt):]
	return !strings.Contains(prompt, "|") && containsAny(drawn, []string{"+-", "|-", "| -", "|:-", "| :-", "─", "ΓöÇ", "â”€", "ÔöÇ"})
}

func headerOf(cells []string) *table {
	if !slices.ContainsFunc(cells, func(c string) bool {
		return strings.EqualFold(c, string(colID)) || strings.EqualFold(c, string(colEndpoint))
	}) {
		return nil
	}
	t := &table{}
	for _, c := range cells {
		t.header = append(t.header, column(strings.ToUpper(strings.Join(strings.Fields(c), " "))))
	}
	has := func(wanted ...column) bool {
		return !slices.ContainsFunc(wanted, func(c column) bool { return !slices.Contains(t.header, c) })
	}
	switch {
	case has(colID, colState, colName, colPeers):
		t.kind = colState
	case has(colEndpoint, colID, colLeads, colIndex):
		t.kind = colLeads
	case has(colEndpoint, colHealth):
		t.kind = colHealth
	case !has(colEndpoint, "HASH"):
		return nil
	}
	return t
}

func (s *scanner) tableRow(cells []string) {
	t := s.table
	key := colEndpoint
	if t.kind == colState {
		key = colState
	}
	id := slices.Index(t.header, colID)
	if cells[slices.Index(t.header, key)] != "" || id >= 0 && cells[id] != "" || t.held == nil {
		s.releaseRow()
		t.held, t.heldAt = make(map[column]*strings.Builder, len(cells)), s.at
		for _, c := range t.header {
			t.held[c] = new(strings.Builder)
		}
	}
	for i, cell := range cells {
		b := t.held[t.header[i]]
		if cell != "" && b.Len() > 0 {
			b.WriteByte(' ')
		}
		b.WriteString(cell)
	}
	t.rows++
}

func (s *scanner) releaseRow() {
	t := s.table
	if t.held == nil {
		return
	}
	cells := make(map[column]string, len(t.held))
	for c, b := range t.held {
		cells[c] = b.String()
	}
	t.held = nil
	switch t.kind {
	case colState:
		s.addMemberCells(cells)
	case colLeads:
		s.addStatusCells(t.heldAt, cells)
	case colHealth:
		healthy, _ := parseBool(cells[colHealth])
		s.view.addHealth(t.heldAt, cells[colEndpoint], healthy, cells[colError])
	default:
	}
}

func (s *scanner) addMemberCells(cells map[column]string) {
	t := s.table
	r := row{
		name: cells[colName], started: cells[colState] == "started",
		peers: strings.Split(cells[colPeers], ","), clients: strings.Split(cells[colClients], ","),
	}
	var ok bool
	r.id, ok = parseHex(cells[colID])
	if text, shown := cells[colLearner]; shown {
		learner, valid := parseBool(text)
		r.role, ok = roleOf(learner), ok && valid
	}
	if !ok || !r.started && cells[colState] != "unstarted" {
		s.view.fail(t.heldAt, "this member's ID, state or learner flag cannot be read; %s", runList)
	}
	if s.rows == nil {
		s.rows = &rowRun{list: newList(t.at)}
	}
	s.view.addRow(s.rows.list, t.heldAt, r)
}

func (s *scanner) endTable() {
	t := s.table
	if t == nil {
		return
	}
	s.releaseRow()
	if t.kind == colState && (t.boxed || t.rows == 0) {
		s.fail("the member table that starts at line %d is cut off before its bottom border, so rows may be missing; %s", t.at.line, runList)
	}
	s.table = nil
	s.endRows()
}
