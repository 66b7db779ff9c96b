//go:build !linux

package cli

import "os"

// peekPipe returns nil: only Linux can look into a pipe without consuming it.
func peekPipe(*os.File) []byte { return nil }
