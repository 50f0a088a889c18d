package redisquota_test

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/steady-go/steady/contrib/redisquota"
	"github.com/steady-go/steady/transport"
)

func TestBacklogGoesOutAWindowAtATime(t *testing.T) {
	rdb := freshRedis(t)
	c := claim(hourly("q", 3))
	wantHours(t, replica(t, rdb), c, 0, 0)
	wantHours(t, replica(t, rdb), c, 0, 1, 1, 1, 2)
}

func TestRacingReplicasNeverOverbook(t *testing.T) {
	rdb := freshRedis(t)
	var (
		wg     sync.WaitGroup
		mu     sync.Mutex
		byHour = map[time.Duration]int{}
	)
	for range 8 {
		l := replica(t, rdb)
		wg.Go(func() {
			for range 50 {
				g, err := l.Reserve(t.Context(), claim(hourly("q", 100)))
				if err != nil {
					t.Error(err)
				}
				mu.Lock()
				byHour[g.Wait.Round(hour)/hour]++
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	if want := map[time.Duration]int{0: 100, 1: 100, 2: 100, 3: 100}; !maps.Equal(byHour, want) {
		t.Errorf("bookings by hour = %v, want %v", byHour, want)
	}
}

func TestWaitIsTheLatestAndEachLimitIsChargedAtItsOwnTime(t *testing.T) {
	l := replica(t, freshRedis(t))
	wantHours(t, l, claim(hourly("route", 1), hourly("host", 4)), 0, 1, 2)
	wantHours(t, l, claim(hourly("host", 4)), 0, 1)
}

func TestClaimPastMaxWaitBooksNothing(t *testing.T) {
	l := replica(t, freshRedis(t))
	c := claim(hourly("route", 1), hourly("host", 2))
	c.MaxWait = time.Minute
	wantHours(t, l, c, 0, 1, 1, 1)
	wantHours(t, l, claim(hourly("host", 2)), 0, 1)
}

func TestHoldStopsEveryReplicaAndIsNeverShortened(t *testing.T) {
	rdb := freshRedis(t)
	a, b := replica(t, rdb), replica(t, rdb)
	must(t, a.Hold(t.Context(), transport.Hold{Host: host, Quota: "q", For: 3 * hour}))
	must(t, a.Hold(t.Context(), transport.Hold{Host: host, Quota: "q", For: hour}))
	g, err := b.Reserve(t.Context(), claim())
	if err != nil || g.Hold.Round(hour) != 3*hour || g.Wait != g.Hold {
		t.Errorf("got %+v, %v; want a hold and a wait of 3h", g, err)
	}
	wantHours(t, b, claim(hourly("q", 2)), 3, 3, 4)
}

func TestBookingBeyondAHoldStopsNoOtherQuota(t *testing.T) {
	l := replica(t, freshRedis(t))
	must(t, l.Hold(t.Context(), transport.Hold{Host: host, Quota: "q", For: 150 * time.Minute}))
	c := claim(hourly("host", 1))
	wantHours(t, l, c, 2.5)
	c.Quota = "other"
	wantHours(t, l, c, 0, 1, 3.5)
}

func TestHostsAndPrefixesShareNothing(t *testing.T) {
	rdb := freshRedis(t)
	c := claim(hourly("q", 1))
	wantHours(t, replica(t, rdb), c, 0)
	wantHours(t, newLimiter(t, rdb, redisquota.Config{Prefix: "staging:", Timeout: time.Minute}), c, 0)
	c.Host = "other.example.com"
	wantHours(t, replica(t, rdb), c, 0)
}

func TestChangedLimitCountsEarlierBookings(t *testing.T) {
	l := replica(t, freshRedis(t))
	wantHours(t, l, claim(hourly("q", 2)), 0, 0)
	wantHours(t, l, claim(hourly("q", 4)), 0, 0, 1)
	wantHours(t, l, claim(hourly("q", 1)), 2)
	wantHours(t, l, claim(transport.Limit{Name: "q", Count: 1, Per: 90 * time.Minute}), 3.5)
}

func TestAssumedLimitGivesWayToAStatedOne(t *testing.T) {
	for name, guess := range map[string]int{"too low": 1, "too high": 100} {
		t.Run(name, func(t *testing.T) {
			rdb := freshRedis(t)
			wantHours(t, replica(t, rdb), claim(hourly("q", 3)), 0)
			wantHours(t, replica(t, rdb), claim(assumed(guess)), 0, 0, 1)
		})
	}
}

func TestReplicasStartingOnAGuessWaitAtMostFourWindows(t *testing.T) {
	rdb := freshRedis(t)
	first := replica(t, rdb)
	wantHours(t, first, claim(assumed(1)), 0)
	for range 20 {
		if g, err := replica(t, rdb).Reserve(t.Context(), claim(assumed(1))); err != nil || g.Wait > 4*hour || g.Wait < hour/2 {
			t.Fatalf("got %+v, %v; want a wait of 1h to 4h", g, err)
		}
	}
	wantHours(t, first, claim(hourly("q", 25)), 0, 0, 0)
}

func TestAssumedLimitIsKeptAfterAReplicasFirstClaim(t *testing.T) {
	wantHours(t, replica(t, freshRedis(t)), claim(assumed(1)), 0, 1, 2, 3, 4, 5, 6)
}

func TestHugeCountTakesLittleMemoryAndIsStillExact(t *testing.T) {
	rdb := freshRedis(t)
	l, c := replica(t, rdb), claim(hourly("q", 2000))
	wantHours(t, l, c, make([]float64, 2000)...)
	wantHours(t, l, c, 1)
	if size := rdb.StrLen(t.Context(), onlyKey(t, rdb, "*:log:*")).Val(); size > 200 {
		t.Errorf("the log takes %d bytes", size)
	}
}

func TestExtremeClaimsAreAnswered(t *testing.T) {
	l := replica(t, freshRedis(t))
	c := claim(
		transport.Limit{Name: "huge", Count: math.MaxInt, Per: math.MaxInt64},
		transport.Limit{Name: "tiny", Count: 1, Per: 1},
		transport.Limit{Name: "none"},
	)
	c.MaxWait = math.MaxInt64
	wantHours(t, l, c, 0, 0)
	must(t, l.Hold(t.Context(), transport.Hold{Host: host, Quota: "q", For: math.MaxInt64}))
	if g, err := l.Reserve(t.Context(), c); err != nil || g.Wait < 40*365*24*hour {
		t.Errorf("got %+v, %v; want a wait of decades", g, err)
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	rdb := connect(t, redis.Options{Addr: unused, Dialer: hang})
	for want, cfg := range map[string]redisquota.Config{
		"Prefix": {Prefix: "a{}"}, "Replicas": {Replicas: -1}, "Timeout": {Timeout: -1},
	} {
		if _, err := redisquota.New(rdb, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%+v) = %v, want an error about %s", cfg, err, want)
		}
	}
	if _, err := redisquota.New(nil, redisquota.Config{}); err == nil {
		t.Error("a nil client was accepted")
	}
}

func extraHours(t *testing.T, l *redisquota.Limiter, c transport.Claim, extra int, want ...float64) {
	t.Helper()
	c.MaxExtra, c.ExtraSpan = extra, cmp.Or(c.ExtraSpan, never)
	g, err := l.Reserve(t.Context(), c)
	must(t, err)
	var got []float64
	for _, wait := range append([]time.Duration{g.Wait}, g.ExtraWaits...) {
		got = append(got, wait.Round(5*time.Minute).Hours())
	}
	if !slices.Equal(got, want) {
		t.Errorf("waits of %v hours, want %v", got, want)
	}
}

func TestExtraTurnsAreBookedUnderEveryLimitEvenPastMaxWait(t *testing.T) {
	rdb := freshRedis(t)
	l, c := replica(t, rdb), claim(hourly("q", 3), hourly("host", 2))
	extraHours(t, l, c, 2, 0, 0, 1)
	c.MaxWait = 90 * time.Minute
	extraHours(t, l, c, 2, 1, 2, 2)
	wantHours(t, replica(t, rdb), claim(hourly("host", 2)), 3)
	must(t, rdb.Close())
	wantLocalHours(t, l, claim(hourly("host", 2)), 3)
}

func TestExtraTurnsStayWithinTheirSpanOfTheFirst(t *testing.T) {
	l, c := replica(t, freshRedis(t)), claim(hourly("q", 2))
	c.ExtraSpan = 90 * time.Minute
	extraHours(t, l, c, 9, 0, 0, 1, 1)
	extraHours(t, l, c, 9, 2, 2, 3, 3)
}

func TestNoExtraTurnIsBookedDuringAHold(t *testing.T) {
	l := replica(t, freshRedis(t))
	must(t, l.Hold(t.Context(), transport.Hold{Host: host, Quota: "q", For: hour}))
	extraHours(t, l, claim(hourly("q", 5)), 3, 1)
}

func TestReplicaThatSettlesBooksNoExtraTurn(t *testing.T) {
	rdb := freshRedis(t)
	a, c := replica(t, rdb), claim(hourly("q", 6))
	wantHours(t, replica(t, rdb), c, 0)
	wantHours(t, a, c, 0)
	must(t, rdb.FlushAll(t.Context()).Err())
	extraHours(t, a, c, 1, 0) // finds the data lost, too late to withhold one extra
	extraHours(t, a, c, 3, 0)
	wantHours(t, replica(t, rdb), c, 0, 0, 0, 1)
}

func TestRaisedRateIsNotTakenForAStretchedWindow(t *testing.T) {
	l, limit := replica(t, freshRedis(t)), transport.Limit{Name: "host", Count: 1, Per: 75 * time.Minute}
	wantHours(t, l, claim(limit), 0)
	wantHours(t, l, claim(hourly("host", 1)), 1)
}

func TestNilPointerIsNoClient(t *testing.T) {
	var rdb *redis.Client
	if _, err := redisquota.New(rdb, redisquota.Config{}); err == nil {
		t.Error("New took a nil client")
	}
}
