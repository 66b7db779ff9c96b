// Etcd is the stock server of the release that the module file chooses. It
// links nothing of raftguard's, so a change to the library does not rebuild it.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
