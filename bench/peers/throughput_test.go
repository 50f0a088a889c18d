package peers

import (
	"cmp"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steady-go/steady/bench/internal/hotpath"
	"github.com/steady-go/steady/bench/internal/scenario"
	"github.com/steady-go/steady/geekflare"
)

var chartPath = flag.String("chart", "", "run every case with all its seeds, and draw the chart in this `file`")

var batchPeers = []struct {
	name       string
	client     func(tuning) scenario.Client
	hasBreaker bool
}{
	{"go-retryablehttp", retryableBatch, false},
	{"failsafe-go", failsafeBatch, true},
}

// A score is how one library did in one row.
type score struct {
	library, setup string
	scenario.Result
}

func (s score) lostShare() float64 { return float64(s.Lost) / float64(s.Jobs) }

// A standing is a row with the score of each library, this one first.
type standing struct {
	row    string
	scores []score
}

// TestThroughput prints the table. Without -chart it runs each row's first case
// once, which keeps the comparison working and gives no figure worth quoting.
func TestThroughput(t *testing.T) {
	var standings []standing
	for _, row := range scenario.Rows() {
		cases, seeds := row.Cases, scenario.Seeds
		if *chartPath == "" {
			cases, seeds = cases[:1], 1
		}
		ours := score{"steady", "Geekflare preset", scenario.Run(t, cases, seeds, scenario.Steady)}
		if cases[0].Bare {
			ours.setup = "`policy.Patient()`"
		}
		scores := []score{ours}
		for _, peer := range batchPeers {
			var tried []score
			for _, tune := range tunings(cases[0], peer.hasBreaker) {
				s := score{peer.name, tune.describe(cases[0]), scenario.Run(t, cases, seeds, peer.client(tune))}
				t.Logf("%s: %+v", row.Name, s)
				if s.Lost == s.Jobs {
					t.Errorf("%s: %s with %s did no job at all", row.Name, s.library, s.setup)
				}
				tried = append(tried, s)
			}
			scores = append(scores, slices.MaxFunc(tried, func(a, b score) int { return cmp.Compare(a.merit(), b.merit()) }))
		}
		standings = append(standings, standing{row.Name, scores})
	}

	if *chartPath == "" {
		return
	}
	fmt.Print(table(standings))
	if err := os.WriteFile(*chartPath, []byte(chart(standings)), 0o644); err != nil {
		t.Fatal(err)
	}
}

// merit ranks a peer's set-ups. A lost job weighs as much as a hundred 429s: to
// rank by losses alone would let one unlucky job rule out the best set-up.
func (s score) merit() float64 { return s.Share - s.Throttled - 100*s.lostShare() }

func table(standings []standing) string {
	var out strings.Builder
	out.WriteString("| server | library | set-up | share of the allowed rate | 429s per job | jobs lost |\n|---|---|---|--:|--:|--:|\n")
	for _, st := range standings {
		row := st.row
		for _, s := range st.scores {
			fmt.Fprintf(&out, "| %s | %s | %s | %.1f%% | %.1f%% | %d of %d |\n", row, s.library, s.setup, 100*s.Share, 100*s.Throttled, s.Lost, s.Jobs)
			row = ""
		}
	}
	return out.String()
}

func TestPeersGetThisLibrarysAttemptsAndObeyTheReset(t *testing.T) {
	const reset = 100 * time.Second // longer than any backoff
	for _, peer := range batchPeers {
		for _, c := range []scenario.Case{{Limit: 1000, Told: true}, {Bare: true}} {
			synctest.Test(t, func(t *testing.T) {
				ours, _ := throttle(t, scenario.Steady, c, 0)
				theirs, took := throttle(t, peer.client(tuning{}), c, reset)
				if theirs != ours || took < time.Duration(theirs-1)*reset {
					t.Errorf("%s, %+v: %d attempts in %v, want %d and %v between them", peer.name, c, theirs, took, ours, reset)
				}
			})
		}
	}
}

// throttle makes one call to a server that only ever answers 429.
func throttle(t *testing.T, client scenario.Client, c scenario.Case, reset time.Duration) (attempts int, took time.Duration) {
	rt, err := client(c, roundTripFunc(func(*http.Request) (*http.Response, error) {
		attempts++
		header := http.Header{"X-Geekflare-Ratelimit-Reset": {fmt.Sprint(reset.Seconds())}}
		return &http.Response{StatusCode: http.StatusTooManyRequests, Header: header, Body: http.NoBody}, nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	start := time.Now()
	if err := (hotpath.Path{}).Caller(t, rt, geekflare.DefaultBaseURL+"/dnsrecord")(); err == nil {
		t.Error("a throttled call succeeded")
	}
	return attempts, time.Since(start)
}
