package geekflaretest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// A reply is what becomes of a request: an answer, an error or a hang.
type reply struct {
	status int
	header http.Header
	body   []byte

	err   error
	hangs bool
	work  time.Duration
}

// envelope is the vendor's wrapping of every answer.
type envelope struct {
	Timestamp int64           `json:"timestamp"`
	APIStatus string          `json:"apiStatus"`
	APICode   int             `json:"apiCode"`
	Message   string          `json:"message,omitempty"`
	Details   string          `json:"details,omitempty"`
	Meta      *meta           `json:"meta,omitempty"`
	Data      json.RawMessage `json:"data,omitempty"`
}

type meta struct {
	URL   string `json:"url,omitempty"`
	Query string `json:"query,omitempty"`
	Test  struct {
		ID string `json:"id"`
	} `json:"test"`
}

// success takes the request's place in the log for its id, so that a job that
// ran twice has two.
func success(j job, id int) reply {
	m := meta{URL: j.target}
	if j.endpoint.searches {
		m = meta{Query: j.target}
	}
	m.Test.ID = strconv.Itoa(id)
	return envelope{APIStatus: "success", APICode: http.StatusOK, Meta: &m, Data: []byte(j.endpoint.data)}.reply()
}

func failure(status int, message string) reply {
	return detailedFailure(status, message, "")
}

func detailedFailure(status int, message, details string) reply {
	return envelope{APIStatus: "failure", APICode: status, Message: message, Details: details}.reply()
}

func (e envelope) reply() reply {
	e.Timestamp = time.Now().UnixMilli()
	body, err := json.Marshal(e)
	must(err) // only a typo in the table of endpoints could cause one
	return newReply(e.APICode, "application/json; charset=utf-8", body)
}

func gatewayPage(status int) reply {
	page := fmt.Appendf(nil, "<html><body><h1>%d %s</h1></body></html>\n", status, http.StatusText(status))
	return newReply(status, "text/html; charset=utf-8", page)
}

func newReply(status int, contentType string, body []byte) reply {
	return reply{status: status, body: body, header: http.Header{
		"Content-Type":   {contentType},
		"Content-Length": {strconv.Itoa(len(body))},
		"Date":           {time.Now().UTC().Format(http.TimeFormat)},
	}}
}
