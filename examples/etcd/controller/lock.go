package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

const (
	// lockName is also what "etcdctl lock" is given in docs/controllers.md.
	lockName = "raftguard"
	// lockSeconds is how long the lock outlasts a holder that has died.
	lockSeconds = 10
	lockTimeout = 3 * time.Second
)

// A lock keeps apart all who change one cluster, or restart its members. It is a
// lease in that cluster, so without quorum nobody gets it.
type lock struct {
	endpoints []string
	clusterID uint64

	// These are nil unless it was taken.
	client  *clientv3.Client
	session *concurrency.Session
	mutex   *concurrency.Mutex
}

var errLockLost = errors.New("the lock is lost")

// take gets the lock, unless it is held already. It does not wait for another holder.
func (l *lock) take() error {
	if err := l.confirm(); !errors.Is(err, errLockLost) {
		return err
	}
	l.release()
	if err := l.acquire(); err != nil {
		l.release()
		return fmt.Errorf("taking the lock: %w", err)
	}
	return nil
}

func (l *lock) acquire() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	if l.client, err = connect(l.endpoints); err != nil {
		return err
	}
	lease, err := l.client.Grant(ctx, lockSeconds)
	if err != nil {
		return err
	}
	if l.session, err = concurrency.NewSession(l.client, concurrency.WithLease(lease.ID), concurrency.WithTTL(lockSeconds)); err != nil {
		return err
	}
	if lease.ClusterId != l.clusterID {
		return fmt.Errorf("the cluster's ID is %d, and not %d", lease.ClusterId, l.clusterID)
	}
	l.mutex = concurrency.NewMutex(l.session, lockName)
	return l.mutex.TryLock(ctx)
}

// confirm asks the cluster whether the lock is still held.
func (l *lock) confirm() error {
	if l.mutex == nil {
		return errLockLost
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	// A Get goes through the quorum. A transaction that only compares, such as
	// If(IsOwner()), is answered by one member alone, which may not know of the loss.
	answer, err := l.client.Get(ctx, l.mutex.Key())
	if err != nil {
		return fmt.Errorf("confirming the lock: %w", err)
	}
	if len(answer.Kvs) == 0 {
		return errLockLost
	}
	return nil
}

// release gives the lock up. If that fails, the lease runs out by itself.
func (l *lock) release() {
	if l.session != nil {
		_ = l.session.Close()
	}
	if l.client != nil {
		_ = l.client.Close()
	}
	*l = lock{endpoints: l.endpoints, clusterID: l.clusterID}
}
