package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const legend = `Times are medians with benchstat's 95% interval, and include the server's work; for Queue they are CPU time.
A ratio is the time over steady's or, where there is no such line, over the first line's.
Allocations are those added to the bare line's.
`

// A figure is one benchmark, named group/variant: "HotPath/retries" and "steady", say.
type figure struct {
	group, variant string
	seconds        float64
	interval       string
	allocs         float64
}

var decoration = regexp.MustCompile(`path=|lib=|-\d+$`) // the last is GOMAXPROCS

// parse reads benchstat's CSV: for each unit a heading, and then a line for each benchmark.
func parse(r io.Reader) ([]*figure, error) {
	reader := csv.NewReader(r)
	reader.FieldsPerRecord = -1
	records, err := reader.ReadAll()
	if err != nil {
		return nil, fmt.Errorf("benchstat's output: %w", err)
	}
	var figures []*figure
	byName := make(map[string]*figure)
	unit := ""
	for _, record := range records {
		if len(record) < 3 || record[0] == "geomean" {
			continue
		}
		if record[0] == "" {
			unit = record[1]
			continue
		}
		value, err := strconv.ParseFloat(record[1], 64)
		if err != nil {
			return nil, fmt.Errorf("benchstat's output for %s: %w", record[0], err)
		}
		name := decoration.ReplaceAllString(record[0], "")
		f := byName[name]
		if f == nil {
			f = &figure{group: path.Dir(name), variant: path.Base(name)}
			byName[name], figures = f, append(figures, f)
		}
		switch unit {
		case "sec/op", "cpu-sec/op":
			f.seconds, f.interval = value, record[2]
		case "allocs/op":
			f.allocs = value
		}
	}
	return figures, nil
}

func table(figures []*figure) string {
	find := func(group, variant string) int {
		return slices.IndexFunc(figures, func(f *figure) bool { return f.group == group && (variant == "" || f.variant == variant) })
	}
	var out strings.Builder
	out.WriteString("| benchmark | with | time | ratio | allocations added |\n|---|---|--:|--:|--:|\n")
	for i, f := range figures {
		first := find(f.group, "")
		reference := figures[max(first, find(f.group, "steady"))]
		group, added := "", ""
		if i == first {
			group = f.group
		}
		if bare := find(f.group, "bare"); bare >= 0 && bare != i {
			added = fmt.Sprint(f.allocs - figures[bare].allocs)
		}
		fmt.Fprintf(&out, "| %s | %s | %v ± %s | %.2f | %s |\n", group, f.variant, rounded(f.seconds), f.interval, f.seconds/reference.seconds, added)
	}
	return out.String()
}

// rounded keeps three digits.
func rounded(seconds float64) time.Duration {
	d, step := time.Duration(seconds*float64(time.Second)+0.5), time.Nanosecond
	for d/step >= 1000 {
		step *= 10
	}
	return d.Round(step)
}
