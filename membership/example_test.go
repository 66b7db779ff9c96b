package membership_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/raftguard/raftguard/membership"
)

func Example() {
	c, err := membership.New(
		membership.Member{ID: 1, Name: "a", Role: membership.Voter, Started: true, Liveness: membership.Up},
		membership.Member{ID: 2, Name: "b", Role: membership.Learner, Started: true, Liveness: membership.Up, Sync: membership.CaughtUp},
	)
	if err != nil {
		log.Fatal(err)
	}
	v := membership.Check(c, membership.Promote(2))
	fmt.Println(v.Allowed(), v.Err()) // true <nil>
	// Output: true <nil>
}

func ExampleCheck() {
	c, err := membership.New(
		membership.Member{ID: 1, Name: "a", Role: membership.Voter, Started: true, Liveness: membership.Up},
		membership.Member{ID: 2, Name: "b", Role: membership.Learner, Started: true, Liveness: membership.Down},
	)
	if err != nil {
		log.Fatal(err)
	}
	v := membership.Check(c, membership.Promote(2))
	fmt.Println(v)
	fmt.Println(v.Remedy())
	fmt.Println(errors.Is(v.Err(), membership.ErrLearnerDown))
	// Output:
	// refused: promoting b (2) would stop all writes
	// start b (2) and let it catch up, or remove it
	// true
}

func ExampleCluster_AssumeUp() {
	c, err := membership.New(membership.Member{ID: 1, Role: membership.Voter, Started: true})
	if err != nil {
		log.Fatal(err)
	}
	v := membership.Check(c, membership.AddLearner(2))
	fmt.Println(v.Outcome(), v.Probe())
	fmt.Println(membership.Check(c.AssumeUp(), membership.AddLearner(2)).Outcome())
	// Output:
	// undecided [1]
	// allowed
}

func ExampleJoint() {
	c, err := membership.New(
		membership.Member{ID: 1, Role: membership.Voter, Started: true, Liveness: membership.Up},
		membership.Member{ID: 2, Role: membership.Learner, Started: true, Liveness: membership.Up, Sync: membership.CaughtUp},
	)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(membership.Check(c, membership.Joint(membership.Promote(2), membership.Remove(1))))
	// Output: allowed: promoting 2 and removing 1 keeps quorum
}
