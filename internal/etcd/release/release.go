// Package release reads etcd's version numbers, and says which releases have a
// change in behaviour that was made on several lines.
package release

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// A Version is a release of etcd. The zero Version is not known, and has no [Feature].
type Version struct {
	Major, Minor, Patch int
}

// Parse reads a version as people write it: "3.5.21", "v3.5.21" or
// "3.5.21-k3s1". It reports false unless all three numbers are there.
func Parse(s string) (Version, bool) {
	core := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "v")
	if suffix := strings.IndexAny(core, "-+~"); suffix >= 0 {
		core = core[:suffix]
	}
	var numbers []int
	for _, field := range strings.SplitN(core, ".", 3) {
		n, err := strconv.ParseUint(field, 10, 16)
		if err != nil {
			return Version{}, false
		}
		numbers = append(numbers, int(n))
	}
	if len(numbers) != 3 {
		return Version{}, false
	}
	return Version{Major: numbers[0], Minor: numbers[1], Patch: numbers[2]}, true
}

// Known reports whether v is not the zero Version.
func (v Version) Known() bool { return v != Version{} }

// String returns the form "3.5.21".
func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch) }

// Compare orders versions from the oldest to the newest.
func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor), cmp.Compare(v.Patch, other.Patch))
}

// A Feature is a change in behaviour, as the first patch of 3.4, 3.5, 3.6 and
// 3.7 that has it. Earlier lines never have it, and later ones always do.
type Feature [4]int

// Never stands in a [Feature] for a line that did not get the change.
const Never = 1 << 16 // above every patch number

// Has reports whether the release has the feature.
func (v Version) Has(f Feature) bool {
	switch {
	case v.Compare(Version{Major: 3, Minor: 4}) < 0:
		return false
	case v.Compare(Version{Major: 3, Minor: 8}) >= 0:
		return true
	}
	return v.Patch >= f[v.Minor-4]
}
