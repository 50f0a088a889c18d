// Package peers compares this library with others: the cost of a call on each hot
// path, and what a batch gets from a rate-limited server. It is all tests and
// benchmarks, in a module of its own so that no peer enters the library's go.mod.
// ../README.md says how to run it.
package peers
