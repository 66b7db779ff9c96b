package etcdview

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

// decode undoes what saving and pasting do to text. Lines keep their numbers.
func decode(data []byte) string {
	text := artefacts.Replace(stripEscapes(fromUTF16(data)))
	if !strings.Contains(text, ">") {
		return text
	}
	var b strings.Builder
	b.Grow(len(text))
	for text != "" {
		end := strings.IndexByte(text, '\n') + 1
		if end == 0 {
			end = len(text)
		}
		b.WriteString(strings.TrimLeft(text[:end], "> \t")) // a quoted reply
		text = text[end:]
	}
	return b.String()
}

var artefacts = strings.NewReplacer(
	"\r\r\n", "\n", "\r\n", "\n", "\r", "\n",
	"\uFEFF", "", "\u200B", "", "\u00A0", " ", "\u202F", " ", "\x1a", "",
	"\u201C", `"`, "\u201D", `"`,
	// The bar of etcd 3.7's tables, also as Windows' code pages garble it.
	"│", "|", "Γöé", "|", "â”‚", "|", "Ôöé", "|",
)

// fromUTF16 recognises UTF-16 by its byte order mark, or by its zero bytes.
func fromUTF16(data []byte) string {
	var order binary.ByteOrder
	switch {
	case len(data) < 4:
		return string(data)
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}), data[0] != 0 && data[1] == 0 && data[3] == 0:
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}), data[0] == 0 && data[2] == 0 && data[1] != 0:
		order = binary.BigEndian
	default:
		return string(data)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	text := string(utf16.Decode(units))
	if len(data)%2 == 1 || looksAppended(data) {
		return text + "\x00" // not whole UTF-16, which scan reports
	}
	return text
}

// looksAppended reports whether 8-bit output follows the UTF-16, as it does
// when two shells write to one file. Decoded as UTF-16, it would vanish.
func looksAppended(data []byte) bool {
	return bytes.Contains(data, []byte("started")) || bytes.Contains(data, []byte("http"))
}

// stripEscapes drops a terminal's colour and title sequences.
func stripEscapes(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(text, "\x1b")
		b.WriteString(before)
		switch {
		case !found:
			return b.String()
		case strings.HasPrefix(rest, "["):
			rest = strings.TrimLeft(rest[1:], "0123456789;?")
			if rest != "" && rest[0] >= '@' && rest[0] <= '~' {
				rest = rest[1:]
			}
		case strings.HasPrefix(rest, "]"):
			if end := strings.IndexAny(rest, "\a\x1b\r\n"); end >= 0 && rest[end] == '\a' {
				rest = rest[end+1:]
			}
		default:
			b.WriteByte('\x1b')
		}
		text = rest
	}
}
