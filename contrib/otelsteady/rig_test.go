package otelsteady_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/steady-go/steady/contrib/otelsteady"
	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// answers gives the statuses in turn, and the last for ever.
func answers(header http.Header, statuses ...int) baseFunc {
	return func(req *http.Request) (*http.Response, error) {
		status := statuses[0]
		if len(statuses) > 1 {
			statuses = statuses[1:]
		}
		return &http.Response{StatusCode: status, Header: header, Body: http.NoBody, Request: req}, nil
	}
}

// A rig is a Telemetry whose metrics can be read back.
type rig struct {
	*testing.T
	*otelsteady.Telemetry
	reader   *sdkmetric.ManualReader
	provider *sdkmetric.MeterProvider
}

func newRig(t *testing.T, cfg otelsteady.Config) *rig {
	t.Helper()
	r := &rig{T: t, reader: sdkmetric.NewManualReader()}
	r.provider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader))
	cfg.MeterProvider = r.provider
	var err error
	if r.Telemetry, err = otelsteady.New(cfg); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) transport(base http.RoundTripper, p policy.Policy) *transport.Transport {
	r.Helper()
	rt, err := transport.New(base, p, transport.WithHooks(r.Hooks()))
	if err != nil {
		r.Fatal(err)
	}
	if _, err := r.Observe(rt.Snapshot); err != nil {
		r.Fatal(err)
	}
	return rt
}

// send makes a call, whose failure is for the metrics to show.
func (r *rig) send(ctx context.Context, rt http.RoundTripper, method, url string) transport.Stats {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		r.Error(err)
		return transport.Stats{}
	}
	resp, err := rt.RoundTrip(req)
	if err == nil {
		resp.Body.Close()
	}
	stats, _ := transport.StatsOf(resp, err)
	return stats
}

func spell(set attribute.Set) string {
	var pairs []string
	for _, kv := range set.ToSlice() {
		pairs = append(pairs, fmt.Sprintf("%s=%v", kv.Key, kv.Value.AsInterface()))
	}
	return strings.Join(pairs, ",")
}

func spellPoints[N int64 | float64](points []metricdata.DataPoint[N]) (lines []string) {
	for _, p := range points {
		lines = append(lines, fmt.Sprint(spell(p.Attributes), " ", p.Value))
	}
	return lines
}

// series returns a metric's series as sorted lines of attributes and value.
func (r *rig) series(name string) (lines []string) {
	r.Helper()
	var all metricdata.ResourceMetrics
	if err := r.reader.Collect(r.Context(), &all); err != nil {
		r.Fatal(err)
	}
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name != name {
				continue
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				lines = append(lines, spellPoints(data.DataPoints)...)
			case metricdata.Sum[float64]:
				lines = append(lines, spellPoints(data.DataPoints)...)
			case metricdata.Gauge[int64]:
				lines = append(lines, spellPoints(data.DataPoints)...)
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					lines = append(lines, fmt.Sprintf("%s %d in %.3gs", spell(p.Attributes), p.Count, p.Sum))
				}
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func (r *rig) want(name string, want ...string) {
	r.Helper()
	if got := r.series(name); !slices.Equal(got, want) {
		r.Errorf("%s:\n%s\nwant:\n%s", name, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
