// Package text puts users' text into messages and commands so that it stays
// text, and has the few helpers that every message needs.
package text

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Printable escapes whatever a terminal might act on, and bytes that are not UTF-8.
func Printable(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r != utf8.RuneError && strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}

// IsPrintable reports whether [Printable] would leave s as it is.
func IsPrintable(s string) bool { return Printable(s) == s }

// List returns "a, b and c". It ends a long list with a count.
func List(items []string) string {
	const maxItems = 7
	if len(items) > maxItems {
		shown := items[:maxItems-1]
		more := strconv.Itoa(len(items)-len(shown)) + " more"
		items = append(slices.Clone(shown), more)
	}
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}

// Plural returns "1 voter" or "2 voters".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
