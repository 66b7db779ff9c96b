package cli

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// peekPipe returns what a pipe holds, without consuming it, or nil if it cannot.
// A paste may begin with a heading that is one word, so it waits until the
// writer has finished, or there is enough to tell.
func peekPipe(pipe *os.File) []byte {
	for {
		// In this order, nothing can be written between the two unnoticed.
		finished := writerHasGone(pipe)
		start, err := copyOfPipe(pipe)
		if err != nil {
			return nil
		}
		if finished || len(start) == peekLimit || !isList(start) {
			return start
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// copyOfPipe waits until the pipe holds something, or has ended.
func copyOfPipe(pipe *os.File) ([]byte, error) {
	copyOut, copyIn, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = copyOut.Close() }()
	for {
		_, err = syscall.Tee(int(pipe.Fd()), int(copyIn.Fd()), peekLimit, 0)
		if !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	if err := errors.Join(err, copyIn.Close()); err != nil {
		return nil, err
	}
	return io.ReadAll(copyOut)
}

// writerHasGone is also true if that cannot be found out.
func writerHasGone(pipe *os.File) bool {
	poller, err := syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	if err != nil {
		return true
	}
	defer func() { _ = syscall.Close(poller) }()
	if syscall.EpollCtl(poller, syscall.EPOLL_CTL_ADD, int(pipe.Fd()), &syscall.EpollEvent{Events: syscall.EPOLLHUP}) != nil {
		return true
	}
	events, _ := syscall.EpollWait(poller, make([]syscall.EpollEvent, 1), 0) // if it is interrupted, the caller asks again
	return events > 0
}
