package redisquota

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestLogKeepsAnyWindowWithinTheCount(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := rate{1 + random.IntN(150), time.Second}
		var (
			g      log
			now    moment
			booked []moment
		)
		for range 600 {
			now += time.Duration(random.Int64N(int64(2*r.per) / int64(r.count)))
			from := now
			if random.IntN(10) == 0 { // under a hold
				from += time.Duration(random.Int64N(int64(3 * r.per)))
			}
			at := g.earliest(r, from)
			g, booked = g.add(r, at, now), append(booked, at)
		}
		slices.Sort(booked)
		for i := r.count; i < len(booked); i++ {
			if booked[i]-booked[i-r.count] < r.per {
				t.Fatalf("seed %d: more than %d bookings from %v to %v", seed, r.count, booked[i-r.count], booked[i])
			}
		}
	}
}

func TestLogOfAHugeCountStaysSmallAndLosesLittle(t *testing.T) {
	r := rate{10_000, time.Second}
	var (
		g   log
		now moment
	)
	for range 5 * r.count {
		now = g.earliest(r, now+r.per/time.Duration(r.count))
		if g = g.add(r, now, now); len(g) > 2*cells+2 {
			t.Fatalf("%d entries", len(g))
		}
	}
	if now > 5*r.per+5*r.per/cells {
		t.Errorf("five windows' worth took %v", now)
	}
}
