// Etcdctl is the stock client of the release that the module file chooses.
package main

import "go.etcd.io/etcd/etcdctl/v3/ctlv3"

func main() { ctlv3.MustStart() }
