//go:build !etcd35

package main

// etcd 3.5 has its own copy of raft, which cannot be linked beside this one.
import _ "github.com/raftguard/raftguard/raftconf"
