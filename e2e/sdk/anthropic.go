package sdk

import (
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	steadyanthropic "github.com/steady-go/steady/presets/anthropic"
	"github.com/steady-go/steady/transport"
)

func newAnthropic(more ...option.RequestOption) (anthropic.Client, error) {
	rt, err := transport.New(nil, steadyanthropic.Policy())
	if err != nil {
		return anthropic.Client{}, err
	}
	return anthropic.NewClient(append(more,
		option.WithHTTPClient(&http.Client{Transport: rt}),
		option.WithMaxRetries(0),
	)...), nil
}
