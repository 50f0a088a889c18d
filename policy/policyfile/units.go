package policyfile

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The parsers here take trimmed text in lower case. None accepts a negative
// number, which Go would read as policy.None, Unlimited or Auto.

var (
	numberAndUnit = regexp.MustCompile(`^\+?((?:\d[\d_]*\.?\d*|\.\d+)(?:e[+-]?\d+)?)\pZ*(.*)$`)
	// "10.000" is ten to some and ten thousand to others.
	groupedDigits = regexp.MustCompile(`^[1-9]\d{0,2}\.000\b`)
)

// quantity reads a number followed by one of units, and scales it.
func quantity(text string, units map[string]float64) (float64, bool) {
	m := numberAndUnit.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(m[1], 64)
	scale, known := units[m[2]]
	return n * scale, err == nil && known && n*scale < math.MaxInt64
}

var noUnit = map[string]float64{"": 1}

func parseNumber(text string) (float64, bool) { return quantity(text, noUnit) }

func parseCount(text string) (int, bool) {
	n, ok := parseNumber(text)
	return whole(n, ok && !groupedDigits.MatchString(text))
}

func whole(n float64, ok bool) (int, bool) {
	return int(n), ok && n == math.Trunc(n) && n <= math.MaxInt32
}

func parseMultiplier(text string) (float64, bool) {
	n, ok := parseNumber(text)
	return n, ok && n >= 1
}

func parseRatio(text string) (float64, bool) {
	text, percent := strings.CutSuffix(text, "%")
	n, ok := parseNumber(text)
	if percent {
		n /= 100
	}
	return n, ok && n <= 1
}

var sizeUnits = map[string]float64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30,
}

func parseSize(text string) (int64, bool) {
	n, ok := quantity(text, sizeUnits)
	return int64(math.Ceil(n)), ok
}

// timeUnits are in nanoseconds.
var timeUnits = map[string]float64{
	"ms": 1e6,
	"s":  1e9, "sec": 1e9, "secs": 1e9, "second": 1e9, "seconds": 1e9,
	"m": 60e9, "min": 60e9, "mins": 60e9, "minute": 60e9, "minutes": 60e9,
	"h": 3600e9, "hr": 3600e9, "hrs": 3600e9, "hour": 3600e9, "hours": 3600e9,
	"d": 86400e9, "day": 86400e9, "days": 86400e9,
}

func parseDuration(text string) (time.Duration, bool) {
	if d, err := time.ParseDuration(text); err == nil {
		return d, d >= 0
	}
	var sum float64
	for term := range strings.SplitSeq(nextTerm.ReplaceAllString(text, "$1\n$2"), "\n") {
		n, ok := quantity(term, timeUnits)
		if sum += n; !ok || sum >= math.MaxInt64 {
			return 0, false
		}
	}
	return time.Duration(math.Round(sum)), true
}

var (
	// nextTerm finds where a unit ends and a number starts, as in "1h 30m", and
	// passes over the e of "1e3s".
	nextTerm = regexp.MustCompile(`([a-df-z]|minute)\pZ*(\d)`)

	rateWords    = strings.NewReplacer(" per ", "/", "rps", "/s", "rpm", "/min")
	requestUnits = map[string]float64{"": 1, "r": 1, "req": 1, "reqs": 1, "request": 1, "requests": 1}
)

// parseRate reads "10/s", "100/15m", "10 req/s", "600 per minute" or "10 rps" as
// requests per second.
func parseRate(text string) (float64, bool) {
	amount, per, _ := strings.Cut(rateWords.Replace(text), "/")
	n, ok := quantity(strings.TrimSpace(amount), requestUnits)
	per = strings.TrimSpace(per)
	if _, bare := timeUnits[per]; bare {
		per = "1" + per
	}
	period, valid := parseDuration(per)
	if !ok || !valid || period == 0 || groupedDigits.MatchString(text) {
		return 0, false
	}
	return n / period.Seconds(), true
}

func parseWholeRate(text string) (int, bool) {
	if n, ok := parseCount(text); ok {
		return n, true
	}
	return whole(parseRate(text))
}
