package membership

import (
	"strconv"

	"github.com/raftguard/raftguard/internal/text"
)

// Every enum is its name in JSON and in a structured log. Each also reads its
// number from JSON, since saved files may hold that.

// nameOf returns the name at the position of an enum's value.
func nameOf[T ~uint8](v T, names ...string) string {
	if int(v) < len(names) {
		return names[v]
	}
	return "invalid(" + strconv.Itoa(int(v)) + ")"
}

// MarshalText returns the form of [Role.String].
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalJSON reads the name, or the number.
func (r *Role) UnmarshalJSON(data []byte) error { return text.ReadEnum(data, r, Demoting) }

// MarshalText returns the form of [Liveness.String].
func (l Liveness) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalJSON reads the name, or the number.
func (l *Liveness) UnmarshalJSON(data []byte) error { return text.ReadEnum(data, l, Down) }

// MarshalText returns the form of [Sync.String].
func (s Sync) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalJSON reads the name, or the number.
func (s *Sync) UnmarshalJSON(data []byte) error { return text.ReadEnum(data, s, Lagging) }

// MarshalText returns the form of [LogDoubt.String].
func (d LogDoubt) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalJSON reads the name, or the number.
func (d *LogDoubt) UnmarshalJSON(data []byte) error { return text.ReadEnum(data, d, LogOutdated) }

// MarshalText returns the form of [Links.String].
func (l Links) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalJSON reads the name, or the number.
func (l *Links) UnmarshalJSON(data []byte) error { return text.ReadEnum(data, l, LinksAssumed) }

// MarshalText returns the form of [Safety.String].
func (s Safety) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalJSON reads the name, or the number.
func (s *Safety) UnmarshalJSON(data []byte) error { return text.ReadEnum(data, s, Unsafe) }

// MarshalText returns the form of [Outcome.String].
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalJSON reads the name, or the number.
func (o *Outcome) UnmarshalJSON(data []byte) error { return text.ReadEnum(data, o, Allowed) }

// MarshalText returns the form of [Kind.String].
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalJSON reads the name, or the number.
func (k *Kind) UnmarshalJSON(data []byte) error { return text.ReadEnum(data, k, Kind(len(kinds)-1)) }
