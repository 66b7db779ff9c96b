// Guarded is etcd with raftguard in front of its membership calls:
//
//	go run ./guarded --config-file etcd.yaml
package main

import (
	"flag"
	"log"

	"go.etcd.io/etcd/server/v3/embed"
	"google.golang.org/grpc"
)

func main() {
	file := flag.String("config-file", "", "etcd's configuration file")
	flag.Parse()
	config, err := embed.ConfigFromFile(*file)
	if err != nil {
		log.Fatal("--config-file: ", err)
	}
	var g guard
	config.GRPCAdditionalServerOptions = []grpc.ServerOption{grpc.ChainUnaryInterceptor(g.intercept)}
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		log.Fatal(err)
	}
	g.server.Store(etcd.Server)
	select {
	case err := <-etcd.Err():
		log.Print(err)
	case <-etcd.Server.StopNotify(): // it was removed
	}
	etcd.Close()
}
