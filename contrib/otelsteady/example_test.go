package otelsteady_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/steady-go/steady/contrib/otelsteady"
	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

func Example() {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer down.Close()

	telemetry, err := otelsteady.New(otelsteady.Config{})
	if err != nil {
		log.Panic(err)
	}
	p := policy.Default()
	p.Retry.MaxAttempts = 2
	rt, err := transport.New(nil, p, transport.WithHooks(telemetry.Hooks()))
	if err != nil {
		log.Panic(err)
	}

	spans := tracetest.NewSpanRecorder()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("shop")
	ctx, span := tracer.Start(context.Background(), "checkout")
	resp, err := rt.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, down.URL, nil))
	if err != nil {
		log.Panic(err)
	}
	resp.Body.Close()
	span.End()

	for _, event := range spans.Ended()[0].Events() {
		fmt.Println(event.Name)
	}
	// Output:
	// steady.attempt
	// steady.retry
	// steady.attempt
	// steady.gave_up
}
