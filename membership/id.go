package membership

import (
	"errors"
	"strconv"
	"strings"
)

// An ID identifies a member. It is written in hex, as etcdctl writes it.
// The zero ID is no member's.
type ID uint64

// ParseID parses a hex ID. Leading zeros are accepted; the zero ID is not.
func ParseID(s string) (ID, error) {
	n, err := strconv.ParseUint(s, 16, 64)
	if err != nil {
		return 0, errors.New("a member ID is a hex number of at most 16 digits")
	}
	if n == 0 {
		return 0, errors.New("0 is not a member ID")
	}
	return ID(n), nil
}

// String returns the ID in hex, without leading zeros.
func (id ID) String() string { return strconv.FormatUint(uint64(id), 16) }

// MarshalText returns the form of [ID.String], so that JSON never rounds an ID.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what [ID.MarshalText] writes, the zero ID included.
// Spaces around it do not matter.
func (id *ID) UnmarshalText(text []byte) error {
	trimmed := strings.TrimSpace(string(text))
	if trimmed == "0" {
		*id = 0
		return nil
	}
	parsed, err := ParseID(trimmed)
	if err == nil {
		*id = parsed
	}
	return err
}
