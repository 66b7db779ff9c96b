// Promote asks whether the learner of a one-voter cluster may be promoted.
// etcd 3.4.3 says no even when it is healthy, and 3.7 says yes even when it is dead.
package main

import (
	"fmt"
	"log"

	"github.com/raftguard/raftguard/membership"
)

func main() {
	for _, liveness := range []membership.Liveness{membership.Up, membership.Down, membership.LivenessUnknown} {
		c, err := membership.New(
			membership.Member{ID: 1, Name: "a", Role: membership.Voter, Liveness: membership.Up},
			membership.Member{ID: 2, Name: "b", Role: membership.Learner, Liveness: liveness, Sync: membership.CaughtUp},
		)
		if err != nil {
			log.Fatal(err)
		}
		v := membership.Check(c, membership.Promote(2))
		fmt.Println(v)
		if !v.Allowed() {
			fmt.Println("  next:", v.Remedy())
		}
	}
}
