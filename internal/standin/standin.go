// Package standin makes up IDs for members that have none yet. etcd picks a
// newcomer's ID when it is added, but a verdict or a plan needs one beforehand.
package standin

import "math"

// Stand-ins count down from the highest ID. There are enough for a full
// cluster, its newcomers and its former members to take thousands first.
const (
	highest = uint64(math.MaxUint64)
	lowest  = highest - 1<<16
)

// Next returns the first stand-in that is not taken.
func Next[ID ~uint64](taken func(ID) bool) ID {
	id := ID(highest)
	for taken(id) {
		id--
	}
	return id
}

// Is reports whether the ID is in the range of stand-ins. It only decides how a
// member is named in a message, so a real ID in that range does no harm.
func Is[ID ~uint64](id ID) bool { return uint64(id) >= lowest }
