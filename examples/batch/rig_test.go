package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/steady-go/steady/geekflare/geekflaretest"
)

const testKey = "key-SECRET"

// A rig runs the program with -live, but with an in-memory stand-in for its
// network, so that nothing leaves the process.
type rig struct {
	*testing.T
	srv        *geekflaretest.Server
	dir, out   string
	key        string
	interrupts chan os.Signal
	shown      string // by the latest run
}

func newRig(t *testing.T, cfg geekflaretest.Config) *rig {
	cfg.APIKey, cfg.MinLatency = testKey, 50*time.Millisecond
	dir := t.TempDir()
	return &rig{T: t, srv: geekflaretest.New(cfg), dir: dir, out: filepath.Join(dir, "out.jsonl"), key: testKey, interrupts: make(chan os.Signal, 2)}
}

func (r *rig) write(name, text string) string {
	r.Helper()
	path := filepath.Join(r.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		r.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func site(n int) string { return fmt.Sprintf("https://site%d.example", n) }

func (r *rig) list(sites int) string {
	var text strings.Builder
	for n := range sites {
		text.WriteString(site(n) + "\n")
	}
	return r.write("urls.txt", text.String())
}

func (r *rig) run(wantStatus int, args ...string) {
	r.Helper()
	var shown strings.Builder
	env := environment{stdout: &shown, stderr: &shown, apiKey: r.key, interrupts: r.interrupts, network: r.srv}
	status := run(append([]string{"-live", "-out", r.out}, args...), env)
	if r.shown = shown.String(); status != wantStatus {
		r.Fatalf("exit status %d, want %d:\n%s", status, wantStatus, r.shown)
	}
}

func (r *rig) interruptAfter(d time.Duration) {
	time.AfterFunc(d, func() { r.interrupts <- os.Interrupt })
}

func (r *rig) wantShown(parts ...string) {
	r.Helper()
	wantIn(r.T, r.shown, parts...)
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// leftList returns the file that the latest run says to go on with.
func (r *rig) leftList() string {
	r.Helper()
	match := regexp.MustCompile(`listed in (.+)\. To go on`).FindStringSubmatch(r.shown)
	if match == nil {
		r.Fatalf("no list of what is left:\n%s", r.shown)
	}
	return match[1]
}

func records(t *testing.T, path string) (all []record) {
	t.Helper()
	for line := range strings.Lines(read(t, path)) {
		var rec record
		if err := json.Unmarshal([]byte(line), &rec); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		all = append(all, rec)
	}
	return all
}

// wantEachChargeRecorded checks that the URLs that were charged for are those with
// a record, once each.
func (r *rig) wantEachChargeRecorded() {
	r.Helper()
	charges, lines := make(map[string]int), make(map[string]int)
	for _, req := range r.srv.Requests() {
		if req.Credits > 0 {
			charges[req.Target]++
		}
	}
	for _, rec := range records(r.T, r.out) {
		lines[rec.URL]++
	}
	if len(charges) != len(lines) {
		r.Errorf("%d URLs were charged for, and %d recorded", len(charges), len(lines))
	}
	for url, n := range charges {
		if n != 1 || lines[url] != 1 {
			r.Errorf("%s: %d charges, %d records", url, n, lines[url])
		}
	}
}
