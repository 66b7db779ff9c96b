package main

func Example() {
	main()
	// Output:
	// add 2 as a voter: refused: adding the voter 2 would stop all writes: A new voter counts as down until it has started. Afterwards: 2 voters, quorum 2, 1 up.
	// add 2 as a learner: done, the voters are (1)
	// promote 2 before it runs: undecided: promoting 2 depends on facts that are not known: 2 is stuck: a proof through raft failed, or was too slow. At worst it is refused as learner-down. Now: 1 voter, quorum 1, 1 up. Afterwards: 2 voters, quorum 2, 1 up, 1 unknown.
	// promote 2: done, the voters are (1 2)
	// add 3 as a learner: done, the voters are (1 2)
	// promote 3: done, the voters are (1 2 3)
	// remove the leader: refused: removing 1 is against a policy: without StepDownOnRemoval, 1 would go on leading and drop every write.
	// remove 2 just after 3 has died: undecided: removing 2 depends on facts that are not known: 3 is stuck: a proof through raft failed, or was too slow. At worst it is refused as no-quorum-after. Now: 3 voters, quorum 2, 2 up, 1 unknown. Afterwards: 2 voters, quorum 2, 1 up, 1 unknown.
	// remove 3: done, the voters are (1 2)
	// 2 has applied [hello]
}
