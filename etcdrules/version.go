package etcdrules

import (
	"errors"
	"fmt"

	"github.com/raftguard/raftguard/internal/etcd/release"
)

// ErrUnsupported says that a release is outside 3.4.0 to 3.7.x, whose rules are
// the only ones known.
var ErrUnsupported = errors.New("the rules are known for etcd 3.4.0 to 3.7.x only")

// A Version is an etcd release whose rules are known. The zero Version is invalid.
type Version struct {
	release release.Version
}

// ParseVersion reads a version as people write it: "3.5.21", "v3.5.21" or
// "3.5.21-k3s1". The patch number is required, because rules change in patch
// releases. A patch later than the latest known is taken to follow that one.
func ParseVersion(s string) (Version, error) {
	v, ok := release.Parse(s)
	if !ok {
		return Version{}, fmt.Errorf("%+.30q is not an etcd version such as 3.5.21; the patch number matters", s)
	}
	if v.Major != 3 || v.Minor < 4 || v.Minor > 7 {
		return Version{}, fmt.Errorf("etcd %v: %w", v, ErrUnsupported)
	}
	return Version{release: v}, nil
}

// String returns the form "3.5.21".
func (v Version) String() string {
	if !v.release.Known() {
		return "invalid"
	}
	return v.release.String()
}

// A feature is the first patch of 3.4, 3.5, 3.6 and 3.7 that has a rule. For
// example, {never, 30, 11, 0} came with 3.5.30, 3.6.11 and 3.7.0, and no 3.4 has it.
type feature = release.Feature

const never = release.Never

func (v Version) has(f feature) bool { return v.release.Has(f) }

func (v Version) promoteCountsLearner() bool   { return v.has(release.PromoteCountsLearner) }
func (v Version) promoteChecksIDFirst() bool   { return v.has(feature{24, 7, 0, 0}) }
func (v Version) addNeedsMajorityOnly() bool   { return v.has(feature{never, 30, 11, 0}) }
func (v Version) hasMaxLearnersFlag() bool     { return v.has(feature{never, never, 0, 0}) }
func (v Version) countsFrozenPeers() bool      { return v.has(feature{never, 0, 0, 0}) }
func (v Version) updateKeepsLearnerMark() bool { return v.has(feature{never, 31, 12, 0}) }
