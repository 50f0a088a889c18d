package transport

import (
	"context"
	"slices"

	"github.com/steady-go/steady/policy"
)

// WithRetry returns a context whose requests have their retry settings changed
// by change. It is given a copy of those of each request's route. If it leaves
// them invalid, the call fails without being sent.
func WithRetry(ctx context.Context, change func(*policy.Retry)) context.Context {
	return withOptions(ctx, func(o *options) { o.retry = append(slices.Clip(o.retry), change) })
}

// WithTimeout is [WithRetry] for the timeout settings.
func WithTimeout(ctx context.Context, change func(*policy.Timeout)) context.Context {
	return withOptions(ctx, func(o *options) { o.timeout = append(slices.Clip(o.timeout), change) })
}

// WithIdempotent returns a context whose requests are safe to repeat whatever
// their method: a search that is sent as a POST, say.
func WithIdempotent(ctx context.Context) context.Context {
	return withOptions(ctx, func(o *options) { o.idempotent = true })
}

// WithQuota returns a context whose requests spend the named one of a
// credential's quotas, for an API that keeps several: one for each model, say.
// Each name is learned and held apart. It appears in events and snapshots.
func WithQuota(ctx context.Context, name string) context.Context {
	return withOptions(ctx, func(o *options) { o.quota = name })
}

// options are all that a context says to us, under one key so that a call costs
// one lookup. They never change once they are in a context.
type options struct {
	retry      []func(*policy.Retry)
	timeout    []func(*policy.Timeout)
	quota      string
	idempotent bool
	viaDefault bool // see defaultBase
}

type optionsKey struct{}

var noOptions options

func optionsOf(ctx context.Context) *options {
	if o, ok := ctx.Value(optionsKey{}).(*options); ok {
		return o
	}
	return &noOptions
}

func withOptions(ctx context.Context, change func(*options)) context.Context {
	o := *optionsOf(ctx)
	change(&o)
	return context.WithValue(ctx, optionsKey{}, &o)
}

// apply returns s as the options change it.
func (o *options) apply(s policy.Settings) (policy.Settings, error) {
	s.Retry.Statuses = slices.Clone(s.Retry.Statuses)
	for _, change := range o.retry {
		change(&s.Retry)
	}
	for _, change := range o.timeout {
		change(&s.Timeout)
	}
	return resolve(s)
}
