package sdk

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/steady-go/steady/transport"
)

const secondaryLimit = `{"message":"You have exceeded a secondary rate limit.",
	"documentation_url":"https://docs.github.com/rest/overview/rate-limits-for-the-rest-api#about-secondary-rate-limits"}`

var octocat = answer(200, `{"login":"octocat"}`)

func gitHubAt(t *testing.T, script ...http.HandlerFunc) (*github.Client, *vendor) {
	v := newVendor(t, script...)
	client, err := newGitHub("token", github.WithURLs(&v.URL, &v.URL))
	check(t, err)
	return client, v
}

func spent(status int, resource string, reset time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer(status, `{"message":"API rate limit exceeded for user ID 1."}`,
			"X-RateLimit-Limit: 5000", "X-RateLimit-Remaining: 0", "X-RateLimit-Resource: "+resource,
			fmt.Sprint("X-RateLimit-Reset: ", time.Now().Add(reset).Unix()))(w, r)
	}
}

func TestGitHubWriteSucceedsAfterASecondaryLimit(t *testing.T) {
	client, v := gitHubAt(t, answer(403, secondaryLimit, "Retry-After: 2"), answer(201, `{"body":"Thanks"}`))
	comment, _, err := client.Issues.CreateComment(bounded(t), "o", "r", 1, github.IssueCommentRequest{Body: "Thanks"})
	check(t, err)
	if comment.GetBody() != "Thanks" {
		t.Errorf("got %v", comment)
	}
	v.sawOneCall(2, 2*time.Second)
}

func TestGitHubReadSucceedsAfterThePrimaryLimit(t *testing.T) {
	client, v := gitHubAt(t, spent(403, "core", 2*time.Second), octocat)
	user, _, err := client.Users.Get(bounded(t), "")
	check(t, err)
	if user.GetLogin() != "octocat" {
		t.Errorf("got %v", user)
	}
	v.sawOneCall(2, 2*time.Second)
}

func TestGitHubQueuesTheCallAfterTheLastOfAQuota(t *testing.T) {
	client, v := gitHubAt(t, spent(200, "core", 2*time.Second), octocat)
	for range 2 {
		_, _, err := client.Users.Get(bounded(t), "")
		check(t, err)
	}
	v.sawOneCall(2, 2*time.Second)
}

func TestGitHubPermissionErrorArrivesWhole(t *testing.T) {
	client, v := gitHubAt(t, answer(403, `{"message":"`+longText+`","documentation_url":"https://docs.github.com/rest"}`))
	_, _, err := client.Users.Get(bounded(t), "")
	if e := errorAs[*github.ErrorResponse](t, err); e.Message != longText || e.DocumentationURL != "https://docs.github.com/rest" {
		t.Errorf("got %d bytes of message and the link %q", len(e.Message), e.DocumentationURL)
	}
	v.visits(1)
}

func TestGitHubSecondaryLimitPastTheDeadlineIsTheSDKsError(t *testing.T) {
	client, v := gitHubAt(t, answer(403, secondaryLimit))
	_, _, err := client.Users.Get(bounded(t), "") // the deadline is less than a minute away
	if e := errorAs[*github.AbuseRateLimitError](t, err); e.Message != "You have exceeded a secondary rate limit." {
		t.Errorf("got %v", e)
	}
	v.visits(1)
}

func TestGitHubSpentCoreQuotaLeavesSearchOpen(t *testing.T) {
	for name, at := range map[string]func(url string) github.ClientOptionsFunc{
		"github.com": func(url string) github.ClientOptionsFunc { return github.WithURLs(&url, &url) },
		"enterprise": func(url string) github.ClientOptionsFunc { return github.WithEnterpriseURLs(url, url) },
	} {
		t.Run(name, func(t *testing.T) {
			v := newVendor(t, spent(403, "core", time.Hour), answer(200, `{"total_count":3}`))
			client, err := newGitHub("token", at(v.URL))
			check(t, err)
			_, _, err = client.Users.Get(bounded(t), "")
			if e := errorAs[*github.RateLimitError](t, err); e.Rate.Limit != 5000 {
				t.Errorf("got %v", e)
			}
			if _, _, err = client.Users.Get(bounded(t), ""); !errors.Is(err, transport.ErrRateLimited) {
				t.Errorf("the next core call got %v, want it refused", err)
			}
			_, _, err = client.Search.Issues(bounded(t), "steady", nil)
			check(t, err)
			v.visits(2)
		})
	}
}
