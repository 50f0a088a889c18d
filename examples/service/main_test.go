package main

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/steady-go/steady/transport"
)

// writes hands on each write.
type writes chan string

func (w writes) Write(p []byte) (int, error) {
	w <- string(p)
	return len(p), nil
}

// A service is the program, running with its sample policy.
type service struct {
	*testing.T
	url, policy string
	signals     chan os.Signal
	log         writes
}

func start(t *testing.T) *service {
	s := &service{T: t, signals: make(chan os.Signal), log: make(writes, 1000)}
	stdout, ended := make(writes), make(chan error)
	go func() { ended <- run("", 0, s.signals, stdout, slog.New(slog.NewTextHandler(s.log, nil))) }()
	select {
	case err := <-ended:
		t.Fatal(err)
	case text := <-stdout:
		match := regexp.MustCompile(`(?s)on (http://127\.0\.0\.1:\d+).*Edit (.+), and`).FindStringSubmatch(text)
		s.url, s.policy = match[1], match[2]
	}
	t.Cleanup(func() {
		s.signals <- os.Interrupt
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return s
}

func get[T any](s *service, path string) (status int, body T) {
	s.Helper()
	resp, err := http.Get(s.url + path)
	if err != nil {
		s.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK {
		if err := json.NewDecoder(resp.Body).Decode(&body); err != nil {
			s.Fatal(err)
		}
	}
	return resp.StatusCode, body
}

// reload returns the log's word on the new policy.
func (s *service) reload(text string) string {
	if err := os.WriteFile(s.policy, []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
	s.signals <- syscall.SIGHUP
	for {
		if line := <-s.log; strings.Contains(line, "policy") {
			return line
		}
	}
}

func TestCallersDoNotSeeTheUpstreamsFlake(t *testing.T) {
	s := start(t)
	for range 3 {
		if status, p := get[product](s, "/products/7"); status != http.StatusOK || p.Cents != 1999 || p.Stock == nil {
			t.Errorf("got %d %+v", status, p)
		}
	}
}

func TestTheSnapshotShowsAnOpenBreakerThatOutlivesAReload(t *testing.T) {
	s := start(t)
	for range 2 {
		if status, p := get[product](s, "/products/broken"); status != http.StatusOK || p.Stock != nil {
			t.Errorf("got %d %+v, want a price and no stock", status, p)
		}
	}
	s.reload(string(samplePolicy))
	_, snapshot := get[transport.Snapshot](s, "/debug/steady")
	if !slices.ContainsFunc(snapshot.Breakers, func(b transport.BreakerStatus) bool {
		return b.Scope == "GET /stock/{id}" && b.State == transport.BreakerOpen
	}) {
		t.Errorf("the stock breaker is not open in %+v", snapshot)
	}
}

func TestSIGHUPTakesAGoodPolicyAndKeepsTheOldOnAMistake(t *testing.T) {
	s := start(t)
	for _, step := range []struct {
		policy, logged string
		status         int // the first try for a price fails
	}{
		{"retry: off\ntimeout: {total: 3}\n", "steady.yaml:2", http.StatusOK},
		{"retry: off\n", "policy reloaded", http.StatusBadGateway},
	} {
		if line := s.reload(step.policy); !strings.Contains(line, step.logged) {
			t.Errorf("logged %s, want %s", line, step.logged)
		}
		if status, _ := get[product](s, "/products/7"); status != step.status {
			t.Errorf("after %q: status %d, want %d", step.policy, status, step.status)
		}
	}
}

func TestItDoesNotStartWithoutItsPolicy(t *testing.T) {
	err := run(filepath.Join(t.TempDir(), "missing.yaml"), 0, nil, io.Discard, slog.Default())
	if err == nil || !strings.Contains(err.Error(), "missing.yaml") {
		t.Errorf("got %v", err)
	}
}
