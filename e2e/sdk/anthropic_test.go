package sdk

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/steady-go/steady/transport"
)

var (
	overloaded = answer(529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, "Request-Id: req_1")
	greeting   = anthropic.MessageNewParams{
		Model: "large", MaxTokens: 16, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hi"))},
	}
)

func anthropicAt(t *testing.T, script ...http.HandlerFunc) (anthropic.Client, *vendor) {
	v := newVendor(t, script...)
	client, err := newAnthropic(option.WithoutEnvironmentDefaults(), option.WithBaseURL(v.URL), option.WithAPIKey("key"))
	check(t, err)
	return client, v
}

func TestAnthropicThrottledThenOverloadedCallSucceeds(t *testing.T) {
	client, v := anthropicAt(t,
		answer(429, `{"type":"error","error":{"type":"rate_limit_error","message":"Slow down"}}`, "Retry-After: 1",
			"Anthropic-Ratelimit-Requests-Limit: 50", "Anthropic-Ratelimit-Requests-Remaining: 0",
			"Anthropic-Ratelimit-Requests-Reset: "+time.Now().Add(time.Minute).Format(time.RFC3339)),
		overloaded,
		answer(200, `{"type":"message","role":"assistant","content":[{"type":"text","text":"Hello"}]}`))
	got, err := client.Messages.New(bounded(t), greeting)
	check(t, err)
	if got.Content[0].Text != "Hello" {
		t.Errorf("got %s", got.RawJSON())
	}
	v.sawOneCall(3, time.Second)
}

func TestAnthropicSpendLimitArrivesWhole(t *testing.T) {
	const body = `{"type":"error","error":{"type":"rate_limit_error","message":"Spend cap.","details":{"error_code":"enforced_spend_limit_reached"}}}`
	client, v := anthropicAt(t, answer(429, body))
	_, err := client.Messages.New(bounded(t), greeting)
	if e := errorAs[*anthropic.Error](t, err); e.RawJSON() != body || e.Details.ErrorCode != "enforced_spend_limit_reached" {
		t.Errorf("got %v", e)
	}
	v.visits(1)
}

func TestAnthropicDoesNotMultiplyTheRetries(t *testing.T) {
	client, v := anthropicAt(t, overloaded)
	_, err := client.Messages.New(transport.WithRetry(bounded(t), noBackoff), greeting)
	if e := errorAs[*anthropic.Error](t, err); e.StatusCode != 529 || e.Message != "Overloaded" || e.RequestID != "req_1" {
		t.Errorf("got %v", e)
	}
	v.sawOneCall(5, 0)
}

func TestAnthropicLostAnswerIsNotPaidForTwice(t *testing.T) {
	client, v := anthropicAt(t, hangUp)
	if _, err := client.Messages.New(bounded(t), greeting); !errors.Is(err, transport.ErrOutcomeUnknown) {
		t.Errorf("got %v", err)
	}
	v.visits(1)
}

func TestAnthropicStreamArrivesEventByEvent(t *testing.T) {
	event := func(kind, fields string) string {
		return "event: " + kind + "\ndata: {\"type\":\"" + kind + `"` + fields + "}"
	}
	events := []string{
		event("message_start", `,"message":{"type":"message","role":"assistant","content":[]}`),
		event("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`),
		event("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"Hel"}`),
		event("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"lo"}`),
		event("content_block_stop", `,"index":0`),
		event("message_stop", ""),
	}
	received := make(chan struct{}, len(events))
	client, v := anthropicAt(t, overloaded, lockstep(received, events...))
	stream := client.Messages.NewStreaming(bounded(t), greeting)
	defer stream.Close()
	var message anthropic.Message
	for stream.Next() {
		check(t, message.Accumulate(stream.Current()))
		received <- struct{}{}
	}
	check(t, stream.Err())
	if message.Content[0].Text != "Hello" {
		t.Errorf("got %+v", message.Content)
	}
	v.sawOneCall(2, 0)
}
