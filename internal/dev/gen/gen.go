// Package gen has what raftguard's own tests share.
package gen

import (
	"fmt"

	"github.com/raftguard/raftguard/membership"
)

// URL returns the peer URL of the nth sketched member.
func URL(n int) string { return fmt.Sprintf("https://m%d.example:2380", n) }

// Must returns v, and panics on an error in a test's own set-up.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Edit returns c with its state changed.
func Edit(c membership.Cluster, edit func(*membership.State)) membership.Cluster {
	return Must(c.Edit(edit))
}
