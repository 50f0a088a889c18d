//go:build unix

package soak

import (
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"testing"
	"time"
)

// heapSlack is for what the runtime keeps, such as the descriptors of finished
// goroutines. It is the same however many calls are made.
const heapSlack = 1 << 20

// usage is what the whole process holds: client, proxy and server.
type usage struct {
	heap              uint64
	goroutines, files int
}

func (u usage) String() string {
	return fmt.Sprintf("%d KiB of heap, %d goroutines, %d open files", u.heap>>10, u.goroutines, u.files)
}

func measure(t *testing.T) usage {
	files, err := os.ReadDir("/dev/fd")
	if err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	runtime.GC() // the second empties every sync.Pool
	var mem runtime.MemStats
	runtime.ReadMemStats(&mem)
	return usage{mem.HeapAlloc, runtime.NumGoroutine(), len(files)}
}

// settle waits for connections to wind down, until usage is back at before.
func settle(t *testing.T, before usage, closeIdle func()) usage {
	for giveUp := time.Now().Add(20 * time.Second); ; {
		closeIdle() // again each time, for a dial that outlived its call
		time.Sleep(100 * time.Millisecond)
		now := measure(t)
		if now.heap <= before.heap+heapSlack && now.goroutines <= before.goroutines && now.files <= before.files {
			return now
		}
		if time.Now().After(giveUp) {
			t.Errorf("began with %v, and ended with %v", before, now)
			_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1)
			return now
		}
	}
}
