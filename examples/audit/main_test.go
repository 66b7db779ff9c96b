package main

func Example() {
	main()
	// Output:
	// of 15568 cases, 296 are fatal, 5956 incautious and 382 over-strict
	// smallest fatal: promote 4 on Sketch("leader up down learner:down")
	//   raftguard: refused: promoting d (4) would stop all writes
	//   d (4) is down. Afterwards: 4 voters, quorum 3, 2 up.
	// smallest incautious: promote 3 on Sketch("leader up learner:down")
	//   raftguard: refused: promoting c (3) is too early
	//   c (3) is down. Afterwards: 3 voters, quorum 2, 2 up.
	// smallest over-strict: promote 2 on Sketch("leader learner:up")
	//   raftguard: allowed: promoting b (2) keeps quorum
	//   Now: 1 voter, quorum 1, 1 up. Afterwards: 2 voters, quorum 2, 2 up. That is a tolerance of 0.
}
