// Package bench measures what the library costs: time and allocations on each
// hot path, throughput over loopback, and how matching and queues scale. Its
// tests pin the allocation counts. It has no API; README.md says how to run it.
package bench
