// Package peerurl says when two peer URLs are the same address.
package peerurl

import (
	"slices"
	"strings"
)

// Key returns a form of the URL that is equal for equal addresses. Letter case
// and a final slash do not make another address.
func Key(url string) string {
	return strings.ToLower(strings.TrimSuffix(url, "/"))
}

// Overlap reports whether the two lists have an address in common.
func Overlap(as, bs []string) bool {
	for _, a := range as {
		if contains(bs, a) {
			return true
		}
	}
	return false
}

// Same reports whether the two lists have the same addresses, in any order.
func Same(as, bs []string) bool {
	return containsAll(as, bs) && containsAll(bs, as)
}

func contains(urls []string, wanted string) bool {
	return slices.ContainsFunc(urls, func(url string) bool { return Key(url) == Key(wanted) })
}

func containsAll(urls, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(url string) bool { return !contains(urls, url) })
}
