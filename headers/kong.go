package headers

import "time"

// kong reads the tightest of Kong's windows. They are fixed to the UTC clock,
// so the reset follows from the server's time, rounded up as Kong rounds it.
func (r *response) kong() Info {
	now := r.serverTime().UTC().Truncate(time.Second)
	var tightest Info
	for limit := kongLimitSecond; limit <= kongLimitYear; limit += 2 {
		q := r.counts(limit, limit+1)
		if q == (Info{}) {
			continue
		}
		start, end := kongWindow(limit, now)
		q.Window = end.Sub(start)
		q.Reset, q.HasReset = end.Sub(now), true
		tightest = tighter(tightest, q)
	}
	return tightest
}

// kongWindow returns the bounds of the window around now that limit counts in.
func kongWindow(limit field, now time.Time) (start, end time.Time) {
	length := time.Second
	switch limit {
	case kongLimitMinute:
		length = time.Minute
	case kongLimitHour:
		length = time.Hour
	case kongLimitDay:
		length = 24 * time.Hour
	case kongLimitMonth:
		start = time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC)
		return start, start.AddDate(0, 1, 0)
	case kongLimitYear:
		start = time.Date(now.Year(), time.January, 1, 0, 0, 0, 0, time.UTC)
		return start, start.AddDate(1, 0, 0)
	}
	start = now.Truncate(length)
	return start, start.Add(length)
}
