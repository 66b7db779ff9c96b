// Guarded is stock etcd, embedded, with raftguard in front of its membership
// calls. It is for programs that embed etcd and cannot fork it:
//
//	go run ./guarded --config-file etcd.yaml
//
// With authentication on, set GUARD_LOGIN to NAME:PASSWORD for the observer.
package main

import (
	"flag"
	"log"
	"os"
	"strings"

	"go.etcd.io/etcd/server/v3/embed"
	"google.golang.org/grpc"

	"github.com/raftguard/raftguard/etcdlive"
)

func main() {
	file := flag.String("config-file", "", "etcd's configuration file")
	flag.Parse()
	config, err := embed.ConfigFromFile(*file)
	if err != nil {
		log.Fatal("--config-file: ", err)
	}
	// A cluster with TLS needs that here too.
	user, password, _ := strings.Cut(os.Getenv("GUARD_LOGIN"), ":")
	observer, err := etcdlive.New(etcdlive.Config{
		Endpoints: []string{config.AdvertiseClientUrls[0].String()},
		User:      user,
		Password:  password,
	})
	if err != nil {
		log.Fatal(err)
	}
	g := guard{observer: observer}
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
