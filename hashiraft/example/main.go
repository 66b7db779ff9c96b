// Example grows and shrinks a hashicorp/raft cluster on loopback TCP. Every change
// goes through a Guard, which turns away those that would stop writes.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/raftguard/raftguard/hashiraft"
	"github.com/raftguard/raftguard/membership"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	a, b, c, stray := start("a"), start("b"), start("c"), start("stray")
	defer stop(a, b, c, stray)
	a.bootstrap()
	stray.bootstrap()
	<-a.LeaderCh()

	guard := hashiraft.New(a.Raft, a.transport, hashiraft.Options{})
	report("add b", guard.AddVoter(ctx, "b", b.address))
	report("add c", guard.AddVoter(ctx, "c", c.address))
	report("add a server that bootstrapped itself", guard.AddVoter(ctx, "stray", stray.address))

	stop(c)
	report("remove b just after c has died", guard.RemoveServer(ctx, "b"))
	report("remove c", guard.RemoveServer(ctx, "c"))
	report("remove the leader", guard.RemoveServer(ctx, "a"))
	report("write", a.Apply([]byte("hello"), time.Second).Error())
}

func report(what string, err error) {
	var refusal *membership.VerdictError
	switch {
	case err == nil:
		fmt.Printf("%s: done\n", what)
	case errors.As(err, &refusal):
		fmt.Printf("%s: %v\n  next: %s\n", what, refusal.Verdict, refusal.Verdict.Remedy())
	case errors.Is(err, hashiraft.ErrOwnLog):
		fmt.Printf("%s: %v\n", what, hashiraft.ErrOwnLog)
	default:
		fmt.Printf("%s: %v\n", what, err)
	}
}
