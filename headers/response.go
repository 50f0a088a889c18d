package headers

import (
	"net/http"
	"strings"
	"time"
)

// A response holds the fields of one response, gathered in a single pass over
// its header. It lives on Default's stack.
type response struct {
	lines   [fieldCount][]string
	present uint64 // bit f is set if lines[f] is not empty
	now     time.Time
}

// collect reports whether h says anything about waiting or quota.
func (r *response) collect(h http.Header) bool {
	for key, lines := range h {
		f := fieldNamed(key)
		if f == unknown {
			// A canonical key wins, whichever the map yields first.
			if f = fieldMisspelled(key); f == unknown || r.has(f, f) {
				continue
			}
		}
		if len(lines) > 0 {
			r.lines[f] = lines
			r.present |= 1 << f
		}
	}
	return r.has(retryAfter, fieldCount-1)
}

// has reports whether any field from first to last is present.
func (r *response) has(first, last field) bool {
	return r.present&(1<<(last+1)-1<<first) != 0
}

// value returns the first line of f, or "".
func (r *response) value(f field) string {
	if len(r.lines[f]) == 0 {
		return ""
	}
	return strings.TrimSpace(r.lines[f][0])
}

// cached reports whether the response was stored, so that its quota is old
// news. Caches add "Age: 0" to what they have only just fetched.
func (r *response) cached() bool {
	seconds, _ := parseCount(r.value(age))
	return seconds > 0 || r.value(fromCache) == "1"
}

// serverTime is the server's clock when it answered. Measuring its timestamps
// against that cancels any difference from our clock.
func (r *response) serverTime() time.Time {
	if r.has(date, date) {
		if t, err := http.ParseTime(r.value(date)); err == nil {
			return t
		}
	}
	return r.now
}

func (r *response) until(t time.Time) time.Duration {
	return max(t.Sub(r.serverTime()), 0)
}

// counts reads a limit and what is left of it.
func (r *response) counts(limit, remaining field) Info {
	var q Info
	q.Limit, _ = parseCount(r.value(limit))
	q.Remaining, q.HasRemaining = parseCount(r.value(remaining))
	return q
}

// triple reads the three fields that most dialects have.
func (r *response) triple(limit, remaining, reset field) Info {
	q := r.counts(limit, remaining)
	q.Reset, q.HasReset = r.reset(r.value(reset))
	return q
}

// Numbers this large are Unix times after 1998, not waits of over 28 years. The
// clock of a synctest bubble starts in 2000.
const (
	leastEpochSeconds = 9e8
	leastEpochMillis  = 9e11
)

// reset reads a reset whose form no standard fixes.
func (r *response) reset(s string) (time.Duration, bool) {
	n, ok := parseDecimal(s)
	switch {
	case !ok:
		return r.durationOrDate(s)
	case n.whole >= leastEpochMillis:
		return r.until(time.UnixMilli(n.whole)), true
	case n.whole >= leastEpochSeconds:
		return r.until(time.Unix(n.whole, n.billionths)), true
	default:
		return n.times(time.Second), true
	}
}

// durationOrDate reads a wait that is not a bare number.
func (r *response) durationOrDate(s string) (time.Duration, bool) {
	if s == "" {
		return 0, false
	}
	if unit := s[len(s)-1]; unit == 's' || unit == 'm' || unit == 'h' {
		return parseDuration(s)
	}
	t, ok := parseTime(s)
	if !ok {
		return 0, false
	}
	return r.until(t), true
}
