package main

func Example() {
	main()
	// Output:
	// add 2 as a voter: refused: adding the voter 2 would stop all writes
	//   next: add a learner instead, start it, and promote it once it has caught up
	// add 2 as a learner: done, the voters are (1)
	// promote 2 before it runs: undecided: promoting 2 depends on facts that are not known
	//   next: mend or remove the member that is stuck, and probe 2 again
	// promote 2: done, the voters are (1 2)
	// add 3 as a learner: done, the voters are (1 2)
	// promote 3: done, the voters are (1 2 3)
	// remove 2 just after 3 has died: undecided: removing 2 depends on facts that are not known
	//   next: mend or remove the member that is stuck, and probe 3 again
	// remove 3: done, the voters are (1 2)
	// remove the leader: refused: removing 1 is against a policy
	//   next: move leadership from 1 to a voter that stays, then ask the new leader
	// 2 has applied hello
}
