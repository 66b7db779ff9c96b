package main

func Example() {
	main()
	// Output:
	// allowed: promoting b (2) keeps quorum
	//   Now: 1 voter, quorum 1, 1 up. Afterwards: 2 voters, quorum 2, 2 up. That is a tolerance of 0.
	// refused: promoting b (2) would stop all writes
	//   b (2) is down. Afterwards: 2 voters, quorum 2, 1 up.
	//   next: start b (2) and let it catch up, or remove it
	// undecided: promoting b (2) depends on facts that are not known
	//   b (2) is not known to be up. At worst it is refused as learner-down. Now: 1 voter, quorum 1, 1 up. Afterwards: 2 voters, quorum 2, 1 up, 1 unknown.
	//   next: probe b (2), then ask again
}
