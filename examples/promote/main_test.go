package main

func Example() {
	main()
	// Output:
	// allowed: promoting b (2) keeps quorum
	// refused: promoting b (2) would stop all writes
	//   next: start b (2) and let it catch up, or remove it
	// undecided: promoting b (2) depends on facts that are not known
	//   next: probe b (2), then ask again
}
