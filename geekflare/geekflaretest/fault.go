package geekflaretest

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Fault is a scripted failure; see [Server.Inject]. With neither Count nor
// For it lasts until [Server.ClearFaults]; with both, until the first runs out.
type Fault struct {
	// Kind is what goes wrong. Zero: Failure.
	Kind FaultKind
	// Status is that of a Failure or a Gateway fault, from 400 to 599. Zero: 500
	// for a Failure, 502 for a Gateway.
	Status int
	// Message is the "message" of a Failure, such as "CRAWL_FAILED" or
	// "TOO_MANY_REDIRECTS". Empty: the status's usual text.
	Message string
	// Details is the "details" of a Failure. Empty: it has none.
	Details string

	// Endpoint limits the fault to one path, such as "/ping". Empty: all.
	Endpoint string
	// Target limits it to requests with exactly this "url" or "query". Empty: all.
	Target string

	// After is the time from Inject until the fault begins. Zero: at once.
	After time.Duration
	// For is how long it lasts once begun. Zero: no limit.
	For time.Duration
	// Count is how many requests it strikes. Zero: no limit.
	Count int
}

// A FaultKind is a way to fail. Gateway and Refuse strike in front of the API,
// so they use no quota. The others strike only requests that pass every check
// and are accepted.
type FaultKind int

const (
	// Failure answers with the vendor's JSON error and headers. Only a 408 or a
	// 422, where the work was done and the target let it down, is charged.
	Failure FaultKind = iota
	// Gateway answers with an HTML page and none of the vendor's headers.
	Gateway
	// Hang charges for the request and never answers. It ends when the caller
	// gives up or the Server is closed.
	Hang
	// Drop does the work and charges for it, then loses the connection.
	Drop
	// Refuse fails in memory with a *net.OpError whose Op is "dial". Over
	// loopback, where the connection is already made, it is cut instead.
	Refuse
)

func (k FaultKind) inFront() bool { return k == Gateway || k == Refuse }

func (f Fault) check() error {
	switch {
	case f.Kind < Failure || f.Kind > Refuse:
		return fmt.Errorf("unknown fault Kind %d", f.Kind)
	case f.Status != 0 && (f.Status < 400 || f.Status > 599):
		return fmt.Errorf("a fault's Status of %d is not from 400 to 599", f.Status)
	case f.After < 0 || f.For < 0 || f.Count < 0:
		return errors.New("a fault's After, For and Count cannot be negative")
	case f.Endpoint != "":
		return checkEndpoint(f.Endpoint)
	}
	return nil
}

// Inject adds a fault. Where several could strike a request, Gateway and Refuse
// go first and then the one added earliest, so faults with a Count play out in
// order. It panics if the fault is invalid or names an unknown endpoint.
func (s *Server) Inject(f Fault) {
	must(f.check())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, scripted{Fault: f, begins: time.Now().Add(f.After)})
}

// ClearFaults removes every fault. Requests that already hang go on hanging.
func (s *Server) ClearFaults() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = nil
}

type scripted struct {
	Fault
	begins time.Time
}

// A script holds the faults yet to play out. Count is what each has left.
type script []scripted

// strike uses up the first fault that applies to r, in front of the API or in it.
func (s *script) strike(r Request, inFront bool) (Fault, bool) {
	*s = slices.DeleteFunc(*s, func(f scripted) bool {
		return f.For > 0 && r.Time.Sub(f.begins) >= f.For
	})
	i := slices.IndexFunc(*s, func(f scripted) bool {
		return f.Kind.inFront() == inFront && !r.Time.Before(f.begins) &&
			(f.Endpoint == "" || f.Endpoint == r.Path) && (f.Target == "" || f.Target == r.Target)
	})
	if i < 0 {
		return Fault{}, false
	}
	f := (*s)[i].Fault
	if f.Count == 1 {
		*s = slices.Delete(*s, i, i+1)
	} else if f.Count > 1 {
		(*s)[i].Count--
	}
	return f, true
}
