// Package openai is a preset for the OpenAI API.
//
//	rt, err := transport.New(nil, openai.Policy())
//	if err != nil {
//		return err
//	}
//	client := &http.Client{Transport: rt}
//
// A call is tried up to five times on a throttle, an overload or another failed
// answer, as x-should-retry and retry-after-ms direct. A 429 that means "out of
// money", or that the request can never fit the token limit, is final. A POST
// that got no answer may have been billed, so it is not sent again: its error
// matches [transport.ErrOutcomeUnknown]. Only an hour of silence cuts a call.
//
// Quotas are per model. Name the model with [transport.WithQuota], so that one
// model's limit does not hold up another. Under the vendor's SDK, turn its own
// retries off with option.WithMaxRetries(0).
//
// The preset has been run under openai/openai-go, against a stand-in server only.
package openai
