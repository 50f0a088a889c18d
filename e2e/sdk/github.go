package sdk

import (
	"github.com/google/go-github/v93/github"

	steadygithub "github.com/steady-go/steady/presets/github"
	"github.com/steady-go/steady/transport"
)

func newGitHub(token string, more ...github.ClientOptionsFunc) (*github.Client, error) {
	rt, err := transport.New(nil, steadygithub.Policy())
	if err != nil {
		return nil, err
	}
	return github.NewClient(append(more,
		github.WithTransport(rt),
		github.WithAuthToken(token),
		github.WithDisableRateLimitCheck(), // or the SDK refuses calls that the preset would queue
	)...)
}
