// Host is etcd with raftguard linked in, as a fork would have it. The module
// file chooses the release: go.mod 3.7, etcd36.mod 3.6, and etcd35.mod, with
// the build tag etcd35, 3.5.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"

	_ "github.com/raftguard/raftguard/diagnose"
	_ "github.com/raftguard/raftguard/etcdrules"
	_ "github.com/raftguard/raftguard/etcdview"
	_ "github.com/raftguard/raftguard/plan"
)

func main() { etcdmain.Main(os.Args) }
