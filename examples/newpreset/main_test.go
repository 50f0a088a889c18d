package main

func Example() {
	main()
	// Output:
	// POST /parcels/7
	//   attempt 1: 423 parcel_busy
	//   attempt 2: 200 success
	// POST /parcels/8
	//   attempt 1: 200 success
	//   waited for the quota, and drew no 429
	// POST /labels
	//   attempt 1: 429 no_postage
}
