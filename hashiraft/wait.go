package hashiraft

import (
	"context"
	"runtime"
	"time"

	"github.com/hashicorp/raft"
)

// within returns the result of a call that takes no context, unless the context
// ends or raft shuts down first. The call then runs on until it returns by itself.
func within[T any](ctx context.Context, r *raft.Raft, call func() T) (result T, err error) {
	results := make(chan T, 1)
	go func() { results <- call() }()
	// raft leaves some futures unanswered when it shuts down.
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case result = <-results:
			return result, nil
		case <-ctx.Done():
			return result, ctx.Err()
		case <-ticker.C:
			if r.State() == raft.Shutdown {
				return result, raft.ErrRaftShutdown
			}
		}
	}
}

// poll calls done, less and less often, until it returns true or the context ends.
func poll(ctx context.Context, done func() bool) {
	// A healthy server answers sooner than the shortest sleep would end.
	const triesWithoutSleep = 4
	start := time.Now()
	for tries := 1; ctx.Err() == nil && !done(); tries++ {
		if tries < triesWithoutSleep {
			runtime.Gosched()
		} else {
			sleep(ctx, min(50*time.Microsecond+time.Since(start)/4, 20*time.Millisecond))
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
