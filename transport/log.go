package transport

import (
	"context"
	"log/slog"
)

// LogHooks returns hooks that write to logger, or to [slog.Default] if it is nil.
// Attempts and refusals are logged at Debug; retries, throttles, learned quotas
// and recoveries at Info; a call given up, an open breaker and a lost limiter at
// Warn. A call that its caller cancelled is Debug.
func LogHooks(logger *slog.Logger) Hooks {
	if logger == nil {
		logger = slog.Default()
	}
	l := eventLog{logger}
	return Hooks{
		Attempt: func(ctx context.Context, e AttemptEvent) {
			l.call(ctx, slog.LevelDebug, "attempt", e.Call, slog.Int("attempt", e.Attempt), ending(e.Status, e.Err),
				slog.String("reason", e.Verdict.Reason), slog.Duration("queued", e.Queued), slog.Duration("duration", e.Duration))
		},
		Retry: func(ctx context.Context, e RetryEvent) {
			l.call(ctx, slog.LevelInfo, "retry", e.Call, slog.Int("attempt", e.Attempt), ending(e.Status, nil),
				slog.String("reason", e.Reason), slog.Duration("delay", e.Delay))
		},
		GaveUp: func(ctx context.Context, e GaveUpEvent) {
			level := slog.LevelWarn
			if e.Stats.Stop == StopCanceled {
				level = slog.LevelDebug
			}
			l.call(ctx, level, "gave up", e.Call, slog.Int("attempts", e.Stats.Attempts), ending(e.Status, e.Err),
				slog.String("stop", string(e.Stats.Stop)))
		},
		Throttled: func(ctx context.Context, e ThrottledEvent) {
			l.call(ctx, slog.LevelInfo, "throttled", e.Call, slog.Int("status", e.Status), slog.Duration("wait", e.Wait))
		},
		Refused: func(ctx context.Context, e RefusedEvent) {
			l.call(ctx, slog.LevelDebug, "refused", e.Call, slog.String("stop", string(e.Stop)))
		},
		BreakerChange: func(ctx context.Context, e BreakerEvent) {
			l.LogAttrs(ctx, warnIf(e.To == BreakerOpen), "breaker change", optional("host", e.Host), optional("scope", e.Scope),
				slog.String("from", string(e.From)), slog.String("to", string(e.To)))
		},
		QuotaLearned: func(ctx context.Context, e QuotaEvent) {
			l.LogAttrs(ctx, slog.LevelInfo, "quota learned", slog.String("host", e.Host), optional("scope", e.Scope),
				optional("name", e.Name), slog.Int("limit", e.Limit), slog.Duration("window", e.Window))
		},
		SharedLimiterChange: func(ctx context.Context, e SharedLimiterEvent) {
			l.LogAttrs(ctx, warnIf(e.Err != nil), "shared limiter change", slog.Bool("shared", e.Err == nil), ending(0, e.Err))
		},
	}
}

type eventLog struct{ *slog.Logger }

func (l eventLog) call(ctx context.Context, level slog.Level, msg string, c Call, more ...slog.Attr) {
	if l.Enabled(ctx, level) {
		attrs := []slog.Attr{slog.String("host", c.Host), slog.String("method", c.Method), optional("route", c.Route)}
		l.LogAttrs(ctx, level, msg, append(attrs, more...)...)
	}
}

func warnIf(bad bool) slog.Level {
	if bad {
		return slog.LevelWarn
	}
	return slog.LevelInfo
}

// optional returns the empty Attr, which handlers leave out, for an empty value.
func optional(key, value string) slog.Attr {
	if value == "" {
		return slog.Attr{}
	}
	return slog.String(key, value)
}

// ending returns an attempt's status or its error, as text: a handler must not
// reach the fields of the errors inside, which may hold a URL.
func ending(status int, err error) slog.Attr {
	switch {
	case err != nil:
		return slog.String("error", err.Error())
	case status != 0:
		return slog.Int("status", status)
	default:
		return slog.Attr{}
	}
}
