// Package otelsteady reports what a [transport.Transport] does to OpenTelemetry,
// as metrics and span events.
//
//	telemetry, err := otelsteady.New(otelsteady.Config{})
//	if err != nil {
//		return err
//	}
//	rt, err := transport.New(base, policy.Default(), transport.WithHooks(telemetry.Hooks()))
//
// [Telemetry.Observe] adds the state of breakers, quotas and queues.
//
// It starts no span and measures no request's duration or size: otelhttp does
// that, and may stand above the Transport, for a span a call, or below it, for a
// span an attempt. Events go to the span in the context that the Transport is
// given.
//
// Every metric attribute has a bounded set of values, and no attribute holds a
// URL, a header or an error's text. The metrics are listed in
// docs/observability.md.
package otelsteady
