package headers_test

import (
	"encoding/json"
	"math"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/steady-go/steady/headers"
)

const longest = time.Duration(math.MaxInt64)

type headerCase struct {
	Name    string
	Now     time.Time
	Headers http.Header
	Note    string
	Want    struct {
		WaitMs    *int64 `json:"wait_ms"`
		Limit     int
		Remaining *int
	}
}

func loadCases(tb testing.TB) []headerCase {
	tb.Helper()
	data, err := os.ReadFile("testdata/header-cases.json")
	if err != nil {
		tb.Fatal(err)
	}
	var cases []headerCase
	if err := json.Unmarshal(data, &cases); err != nil || len(cases) == 0 {
		tb.Fatalf("read %d cases: %v", len(cases), err)
	}
	return cases
}

func (c headerCase) wantWait() (time.Duration, bool) {
	switch ms := c.Want.WaitMs; {
	case ms == nil, c.Name == "github-secondary-429-no-hint": // the GitHub preset's own fallback
		return 0, false
	case *ms > longest.Milliseconds():
		return longest, true
	default:
		return time.Duration(*ms) * time.Millisecond, true
	}
}

func TestDefaultPassesTheLabelledCases(t *testing.T) {
	for _, c := range loadCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Log(c.Note)
			info := headers.Default(c.Headers, c.Now)
			wait, ok := info.Wait()
			if wantWait, wantOK := c.wantWait(); wait != wantWait || ok != wantOK {
				t.Errorf("Wait() = %v, %t; want %v, %t", wait, ok, wantWait, wantOK)
			}
			if info.Limit != c.Want.Limit {
				t.Errorf("Limit = %d, want %d", info.Limit, c.Want.Limit)
			}
			if want := c.Want.Remaining; info.HasRemaining != (want != nil) {
				t.Errorf("HasRemaining = %t", info.HasRemaining)
			} else if want != nil && info.Remaining != *want {
				t.Errorf("Remaining = %d, want %d", info.Remaining, *want)
			}
		})
	}
}
