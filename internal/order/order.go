// Package order has the one comparison that package cmp lacks.
package order

// FalseFirst compares two flags for sorting.
func FalseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
