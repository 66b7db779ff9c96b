// Controller changes a real etcd's membership, one safe step at a time:
//
//	go run ./controller -endpoints URL,URL -cluster-id N -add NAME=PEER_URL -voters 3
//
// It makes the requests itself, and asks you to start, restart and stop each process.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

func main() {
	c := controller{logf: log.Printf}
	endpoints := flag.String("endpoints", "", "the client `URLs` of the members, one that stays among them")
	clusterID := flag.Uint64("cluster-id", 0, "the cluster's `ID`, in decimal or as 0x and hex")
	timeout := flag.Duration("timeout", time.Hour, "when to give up")
	flag.DurationVar(&c.tracker.Grace, "grace", 5*time.Minute, "how long a member may be down before it is evicted")
	flag.IntVar(&c.goal.Voters, "voters", 0, "how many voters to end with")
	flag.Func("add", "a newcomer, as `NAME=PEER_URL`", func(arg string) error {
		name, url, _ := strings.Cut(arg, "=")
		if name == "" || url == "" {
			return errors.New("write NAME=PEER_URL")
		}
		c.goal.Add = append(c.goal.Add, plan.Newcomer{Name: name, PeerURLs: []string{url}})
		return nil
	})
	flag.Func("update", "a member's new address, as `ID=PEER_URL`", func(arg string) error {
		word, url, _ := strings.Cut(arg, "=")
		id, err := membership.ParseID(word)
		c.goal.Update = append(c.goal.Update, plan.Address{ID: id, PeerURLs: []string{url}})
		return err
	})
	flag.Func("remove", "the `ID` of a member to remove", appendID(&c.goal.Remove))
	flag.Func("restart", "the `ID` of a member to restart", appendID(&c.goal.Restart))
	flag.Parse()
	if *endpoints == "" {
		log.Fatal("-endpoints is required")
	}

	machines := &byHand{input: bufio.NewReader(os.Stdin)}
	e, err := newEtcd(strings.Split(*endpoints, ","), *clusterID, machines)
	if err != nil {
		log.Fatal(err)
	}
	// Nobody has been asked yet, so take it that every member that has started runs.
	seen, err := e.Observe()
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range seen.Members() {
		if m.Started {
			machines.running = append(machines.running, m.ID)
		}
	}
	c.cluster = e
	c.release = e
	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	err = c.run(ctx, e.lock)
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

func appendID(ids *[]membership.ID) func(string) error {
	return func(arg string) error {
		id, err := membership.ParseID(arg)
		*ids = append(*ids, id)
		return err
	}
}

// byHand leaves the processes to the operator. Real machines would be asked what
// runs on them; these only remember what the operator has confirmed.
type byHand struct {
	input     *bufio.Reader
	running   []membership.ID
	restarted []membership.ID
}

func (h *byHand) Do(step plan.Step) error {
	log.Print("  press Enter when that is done")
	if _, err := h.input.ReadString('\n'); err != nil {
		return err
	}
	h.running = slices.DeleteFunc(h.running, func(id membership.ID) bool { return id == step.Member })
	if step.Action != plan.Stop {
		h.running = append(h.running, step.Member)
		h.restarted = append(h.restarted, step.Member)
	}
	return nil
}

func (h *byHand) Options() plan.Options {
	return plan.Options{Running: h.running, Restarted: h.restarted}
}
