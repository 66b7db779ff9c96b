package main

func Example() {
	main()
	// Output:
	// add b: done
	// add c: done
	// add a server that bootstrapped itself: the server has a log of its own
	// remove b just after c has died: undecided: removing b depends on facts that are not known
	//   next: mend or remove the member that is stuck, and probe c again
	// remove c: done
	// remove the leader: refused: removing a is against a policy
	//   next: move leadership from a to b, then ask the new leader
	// write: done
}
