package etcdrules

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ErrUnsupported says that a release is outside 3.4.0 to 3.7.x, whose rules are
// the only ones known.
var ErrUnsupported = errors.New("the rules are known for etcd 3.4.0 to 3.7.x only")

// A Version is an etcd release whose rules are known. The zero Version is invalid.
type Version struct {
	minor, patch int // of 3.minor.patch
}

// ParseVersion reads a version as people write it: "3.5.21", "v3.5.21" or
// "3.5.21-k3s1". The patch number is required, because rules change in patch
// releases. A patch later than the latest known is taken to follow that one.
func ParseVersion(s string) (Version, error) {
	core := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "v")
	if i := strings.IndexAny(core, "-+~"); i >= 0 {
		core = core[:i]
	}
	var numbers []int
	for _, field := range strings.SplitN(core, ".", 3) {
		if value, err := strconv.ParseUint(field, 10, 16); err == nil {
			numbers = append(numbers, int(value))
		}
	}
	if len(numbers) != 3 {
		return Version{}, fmt.Errorf("%+.30q is not an etcd version such as 3.5.21; the patch number matters", s)
	}
	if numbers[0] != 3 || numbers[1] < 4 || numbers[1] > 7 {
		return Version{}, fmt.Errorf("etcd %d.%d.%d: %w", numbers[0], numbers[1], numbers[2], ErrUnsupported)
	}
	return Version{minor: numbers[1], patch: numbers[2]}, nil
}

// String returns the form "3.5.21".
func (v Version) String() string {
	if v == (Version{}) {
		return "invalid"
	}
	return fmt.Sprintf("3.%d.%d", v.minor, v.patch)
}

// A feature is the first patch of 3.4, 3.5, 3.6 and 3.7 that has a rule. For
// example, {never, 30, 11, 0} came with 3.5.30, 3.6.11 and 3.7.0, and no 3.4 has it.
type feature [4]int

const never = 1 << 16 // above every patch number

func (v Version) has(f feature) bool { return v.patch >= f[v.minor-4] }

func (v Version) promoteCountsLearner() bool { return v.has(feature{4, 0, 0, 0}) }
func (v Version) promoteChecksIDFirst() bool { return v.has(feature{24, 7, 0, 0}) }
func (v Version) addNeedsMajorityOnly() bool { return v.has(feature{never, 30, 11, 0}) }
func (v Version) hasMaxLearnersFlag() bool   { return v.has(feature{never, never, 0, 0}) }
func (v Version) countsFrozenPeers() bool    { return v.has(feature{never, 0, 0, 0}) }
