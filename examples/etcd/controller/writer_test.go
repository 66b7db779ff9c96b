package main

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// A writer puts new keys, one after another, until it is stopped.
type writer struct {
	cancel func()
	wg     sync.WaitGroup

	mu         sync.Mutex
	keys       []string // those that were acknowledged
	lastWrite  time.Time
	longestGap time.Duration
}

func startWriter(t *testing.T, endpoints []string) *writer {
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	w := &writer{cancel: cancel, lastWrite: time.Now()}
	w.wg.Go(func() {
		defer func() { _ = client.Close() }()
		for n := 0; ctx.Err() == nil; n++ {
			if n%50 == 0 {
				client.ActiveConnection().ResetConnectBackoff() // to find the members that have started since
			}
			w.put(ctx, client, fmt.Sprint("key/", n))
			time.Sleep(10 * time.Millisecond)
		}
	})
	t.Cleanup(w.wg.Wait)
	return w
}

func (w *writer) put(ctx context.Context, client *clientv3.Client, key string) {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if _, err := client.Put(ctx, key, ""); err != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keys = append(w.keys, key)
	w.longestGap = max(w.longestGap, time.Since(w.lastWrite))
	w.lastWrite = time.Now()
}

func (w *writer) awaitWrite(t *testing.T) {
	since := time.Now()
	require.Eventually(t, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.lastWrite.After(since)
	}, time.Minute, 20*time.Millisecond, "writes go on")
}

// takeLongestGap returns the longest time between two writes since its last call.
func (w *writer) takeLongestGap() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	gap := w.longestGap
	w.longestGap = 0
	return gap.Round(time.Millisecond)
}

func (w *writer) stop() []string {
	w.cancel()
	w.wg.Wait()
	return w.keys
}
