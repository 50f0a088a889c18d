// Newpreset calls a made-up shipping API through a preset written for it, and
// prints what the preset made of each answer. It runs offline:
//
//	go run ./examples/newpreset
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"time"

	"github.com/steady-go/steady/examples/newpreset/parcels"
	"github.com/steady-go/steady/transport"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	server := httptest.NewServer(standIn())
	defer server.Close()

	hooks := transport.Hooks{Attempt: func(_ context.Context, e transport.AttemptEvent) {
		fmt.Fprintf(out, "  attempt %d: %d %s\n", e.Attempt, e.Status, e.Verdict.Reason)
	}}
	rt, err := transport.New(nil, parcels.Policy(), transport.WithHooks(hooks))
	if err != nil {
		return err
	}
	client := &http.Client{Transport: rt}

	for _, path := range []string{"/parcels/7", "/parcels/8", "/labels"} {
		fmt.Fprintln(out, "POST", path)
		resp, err := client.Post(server.URL+path, "application/json", nil)
		if err != nil {
			return err
		}
		resp.Body.Close()
		if stats, _ := transport.StatsOf(resp, nil); stats.Queued > 100*time.Millisecond {
			fmt.Fprintln(out, "  waited for the quota, and drew no 429")
		}
	}
	return nil
}

// standIn finds parcel 7 busy once, then has no quota for a second, and has no
// postage for labels.
func standIn() http.Handler {
	var asked atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("POST /parcels/7", func(w http.ResponseWriter, _ *http.Request) {
		if !asked.Swap(true) {
			http.Error(w, `{"code":"parcel_busy","retry_ms":300}`, http.StatusLocked)
			return
		}
		w.Header().Set("Parcels-Quota", "0/60")
		w.Header().Set("Parcels-Quota-Reset-Ms", "1000")
	})
	mux.HandleFunc("POST /parcels/8", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /labels", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"code":"no_postage"}`, http.StatusTooManyRequests)
	})
	return mux
}
