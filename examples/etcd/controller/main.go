// Controller changes a real etcd's membership, one safe step at a time:
//
//	go run ./controller -endpoints URL,URL -add NAME=PEER_URL -remove ID
//
// It makes the requests itself, and says when to start and stop each process.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

func main() {
	c := controller{logf: log.Printf}
	endpoints := flag.String("endpoints", "", "the client `URLs` of every member, the newcomers too")
	timeout := flag.Duration("timeout", 10*time.Minute, "when to give up")
	flag.Func("add", "a newcomer, as `NAME=PEER_URL`", func(arg string) error {
		name, url, _ := strings.Cut(arg, "=")
		if name == "" || url == "" {
			return errors.New("write NAME=PEER_URL")
		}
		c.goal.Add = append(c.goal.Add, plan.Newcomer{Name: name, PeerURLs: []string{url}})
		return nil
	})
	flag.Func("remove", "the `ID` of a member to remove", func(arg string) error {
		id, err := membership.ParseID(arg)
		c.goal.Remove = append(c.goal.Remove, id)
		return err
	})
	flag.Parse()
	if *endpoints == "" {
		log.Fatal("-endpoints is required")
	}
	c.endpoints, c.machines = strings.Split(*endpoints, ","), &byHand{running: slices.Clone(c.goal.Remove)}

	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	err := c.run(ctx)
	if cancel(); err != nil {
		log.Fatal(err)
	}
}

// byHand leaves the processes to the operator.
type byHand struct{ running []membership.ID }

func (*byHand) Start(_ membership.ID, name, initialCluster string) {
	log.Printf("  with --name=%q --initial-cluster=%q", name, initialCluster)
}

func (h *byHand) Stop(id membership.ID) {
	h.running = slices.DeleteFunc(h.running, func(other membership.ID) bool { return other == id })
}

func (h *byHand) Running() []membership.ID { return h.running }
