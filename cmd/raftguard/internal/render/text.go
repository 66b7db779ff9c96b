// Package render writes the command's results, as text and as JSON. Nothing
// that it writes has a control character from the input in it.
package render

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/raftguard/raftguard/internal/text"
)

// Text writes for people.
type Text struct {
	W      io.Writer
	Colour bool
}

// A tone is an SGR code.
type tone string

const (
	plain   tone = ""
	good    tone = "32"
	unsure  tone = "33"
	bad     tone = "31"
	alert   tone = "1;31"
	heading tone = "1"
)

// line writes one line. A failed write is the caller's to notice, on W.
func (t Text) line(in tone, format string, args ...any) {
	_, _ = io.WriteString(t.W, t.paint(in, text.Printable(fmt.Sprintf(format, args...)))+"\n")
}

func (t Text) paint(in tone, text string) string {
	if !t.Colour || in == plain || text == "" {
		return text
	}
	return "\x1b[" + string(in) + "m" + text + "\x1b[0m"
}

type cell struct {
	text string
	tone tone
}

// table aligns the rows, and leaves out a column that has only its heading.
func (t Text) table(headings []string, rows [][]cell) {
	head := make([]cell, len(headings))
	widths := make([]int, len(headings))
	for i, h := range headings {
		head[i] = cell{h, heading}
		for _, row := range rows {
			if row[i].text = text.Printable(row[i].text); row[i].text != "" {
				widths[i] = max(widths[i], len(h), utf8.RuneCountInString(row[i].text))
			}
		}
	}
	for _, row := range append([][]cell{head}, rows...) {
		var b strings.Builder
		for i, c := range row {
			if widths[i] > 0 {
				b.WriteString(t.paint(c.tone, c.text) + strings.Repeat(" ", widths[i]-utf8.RuneCountInString(c.text)+2))
			}
		}
		_, _ = io.WriteString(t.W, strings.TrimRight(b.String(), " ")+"\n")
	}
}
