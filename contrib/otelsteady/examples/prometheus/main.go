// Prometheus calls a flaky stand-in API and serves the client's metrics, until
// Ctrl-C. From the module's folder:
//
//	go run ./examples/prometheus
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/steady-go/steady/contrib/otelsteady"
	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

func main() {
	port := flag.Int("port", 0, "the loopback port to serve on (default: any free one)")
	flag.Parse()
	if err := run(*port); err != nil {
		log.Fatal(err)
	}
}

func run(port int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	provider, metrics, err := newExporter()
	if err != nil {
		return err
	}
	client, err := newClient(provider)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return err
	}
	server := &http.Server{Handler: metrics, ReadHeaderTimeout: 5 * time.Second}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	fmt.Printf("Serving until Ctrl-C. Try:\n  curl -s http://%s/metrics | grep ^steady_\n", listener.Addr())

	api := httptest.NewServer(flakyAPI())
	defer api.Close()
	for id := 1; ; id++ {
		if err := fetch(ctx, client, api.URL, id); err != nil && !errors.Is(err, context.Canceled) {
			log.Print(err)
		}
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// newExporter returns a provider, and the handler that serves what it gathers.
func newExporter() (metric.MeterProvider, http.Handler, error) {
	registry := prometheus.NewRegistry()
	exporter, err := otelprom.New(otelprom.WithRegisterer(registry))
	if err != nil {
		return nil, nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter)), mux, nil
}

func newClient(provider metric.MeterProvider) (*http.Client, error) {
	p := policy.Default()
	p.Routes = []policy.Route{{Match: []string{"GET /items/{id}"}}} // only to name it in the metrics

	telemetry, err := otelsteady.New(otelsteady.Config{MeterProvider: provider})
	if err != nil {
		return nil, err
	}
	rt, err := transport.New(nil, p, transport.WithHooks(telemetry.Hooks()))
	if err != nil {
		return nil, err
	}
	if _, err := telemetry.Observe(rt.Snapshot); err != nil {
		return nil, err
	}
	return &http.Client{Transport: otelhttp.NewTransport(rt, otelhttp.WithMeterProvider(provider))}, nil
}

func fetch(ctx context.Context, client *http.Client, baseURL string, id int) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/items/%d", baseURL, id), nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// flakyAPI fails every third request.
func flakyAPI() http.Handler {
	var seen atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if seen.Add(1)%3 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
}
