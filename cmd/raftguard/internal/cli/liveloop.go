package cli

import (
	"bytes"
	"io"
	"os"
	"regexp"
)

// In this loop, standard input is the list of members, and not a paste:
//
//	export ETCDCTL_ENDPOINTS=...
//	while read -r m; do raftguard check stop "$m"; done <members.txt
//
// To read it would end the loop. But "etcdctl ... | raftguard" must win over the
// variable, even if etcdctl printed only an error, since it may have asked
// another cluster. So standard input is looked at without being consumed, and
// is left alone only if all of it is a list of words, which no paste is.

// loopItems matches lines of at most two names, IDs or URLs. No word ends in a
// colon, as the "Error:" of a command that failed does.
var loopItems = regexp.MustCompile(`^(?:[ \t]*(?:[\w.:/=@\[\]-]*[\w/\]](?:[ \t]+[\w.:/=@\[\]-]*[\w/\]])?)?[ \t\r]*(?:\n|$))*$`)

// peekLimit is as much as every pipe holds.
const peekLimit = 4096

// isList reports whether the whole lines of a start of input are a list of words.
func isList(start []byte) bool {
	return loopItems.Match(start[:bytes.LastIndexByte(start, '\n')+1])
}

// holdsLoopItems reports whether stdin holds a loop's items. It consumes nothing.
func holdsLoopItems(stdin io.Reader) bool {
	start := peekFile(stdin)
	if pipe, isFile := stdin.(*os.File); isFile && start == nil {
		start = peekPipe(pipe)
	}
	switch {
	case len(start) == 0:
		return false
	case len(start) == peekLimit:
		return bytes.Contains(start, []byte("\n")) && isList(start)
	}
	return loopItems.Match(start)
}

// peekFile returns what comes next in a file, or nil if it cannot seek.
func peekFile(stdin io.Reader) []byte {
	file, ok := stdin.(interface {
		io.Seeker
		io.ReaderAt
	})
	if !ok {
		return nil
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	start := make([]byte, peekLimit)
	n, _ := file.ReadAt(start, offset) // a fault shows when the file is read
	return start[:n]
}
