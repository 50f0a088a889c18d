package classify_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/steady-go/steady/classify"
)

func ExampleByStatus() {
	// This API answers 409 to a lock that will soon be free.
	classifier := classify.ByStatus(map[int]classify.Outcome{http.StatusConflict: classify.Unprocessed})

	for _, status := range []int{409, 404, 500} {
		fmt.Println(status, classifier(classify.Attempt{Response: &http.Response{StatusCode: status}}).Outcome)
	}
	// Output:
	// 409 unprocessed
	// 404 permanent
	// 500 transient
}

func ExampleAttempt_Peek() {
	classifier := func(a classify.Attempt) classify.Verdict {
		if a.Status() == http.StatusTooManyRequests && bytes.Contains(a.Peek(), []byte("no_credit")) {
			return classify.Verdict{Outcome: classify.Permanent}
		}
		return classify.Default(a)
	}

	resp := &http.Response{StatusCode: http.StatusTooManyRequests, Body: io.NopCloser(strings.NewReader(`{"code":"no_credit"}`))}
	fmt.Println(classifier(classify.Attempt{Response: resp}).Outcome)
	body, _ := io.ReadAll(resp.Body)
	fmt.Println(string(body))
	// Output:
	// permanent
	// {"code":"no_credit"}
}
