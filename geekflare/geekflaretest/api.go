package geekflaretest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// arrive settles a request and logs it.
func (s *Server) arrive(req *http.Request, body []byte) reply {
	job := readJob(req.URL.Path, body)
	s.mu.Lock()
	defer s.mu.Unlock()
	// The clock is read under the lock, so that the quota never sees it go back.
	entry := Request{Time: time.Now(), Path: req.URL.Path, Target: job.target, Body: string(body)}

	var r reply
	if f, ok := s.script.strike(entry, true); !ok {
		r = s.answer(req, job, &entry)
	} else if f.Kind == Gateway {
		r = gatewayPage(cmp.Or(f.Status, http.StatusBadGateway))
	} else {
		r = reply{err: errRefused}
	}
	entry.Status = r.status
	s.log = append(s.log, entry)
	return r
}

// answer is the API itself. It notes in entry what it did.
func (s *Server) answer(req *http.Request, job job, entry *Request) reply {
	key := req.Header.Get("X-Api-Key")
	known := key != "" && (s.cfg.APIKey == "" || key == s.cfg.APIKey)
	wanted := 0
	if known {
		wanted = 1
	}
	got, left := s.quota.take(entry.Time, wanted)

	var r reply
	switch {
	case !known:
		r = failure(http.StatusUnauthorized, "The API key is missing or wrong.")
	case got == 0:
		entry.Throttled = true
		r = failure(http.StatusTooManyRequests, "The plan's rate limit is exceeded.")
	case job.endpoint == nil || req.Method != http.MethodPost:
		r = failure(http.StatusNotFound, "There is no such endpoint, or it is not a POST.")
	case slices.Contains(s.excluded, entry.Path):
		r = failure(http.StatusForbidden, "The plan does not include this endpoint.")
	case len(entry.Body) > maxBody:
		r = failure(http.StatusRequestEntityTooLarge, "The body is larger than 1 MiB.")
	case !job.valid:
		r = detailedFailure(http.StatusBadRequest, "INVALID_URL", `Send JSON with a web address in "url", or for /search a "query".`)
	case job.cost > s.credits:
		r = failure(http.StatusPaymentRequired, "There are not enough credits left.")
	default:
		r = s.run(job, entry)
	}
	if r.header == nil {
		return r
	}
	if !s.cfg.Bare {
		r.header.Set("X-Geekflare-Ratelimit-Second", strconv.Itoa(s.quota.perSecond))
		r.header.Set("X-Geekflare-Ratelimit-Remaining-Second", strconv.Itoa(left))
		r.header.Set("X-Geekflare-Ratelimit-Reset", "1")
	}
	r.header.Set("X-Geekflare-Credits-Used", strconv.Itoa(entry.Credits))
	r.header.Set("X-Geekflare-Credits-Remaining", strconv.Itoa(s.credits))
	return r
}

// run does the work of an accepted request and charges for it.
func (s *Server) run(job job, entry *Request) reply {
	var r reply
	charged := true
	switch f, struck := s.script.strike(*entry, false); {
	case !struck:
		r = success(job, len(s.log))
	case f.Kind == Hang:
		r = reply{hangs: true}
	case f.Kind == Drop:
		r = reply{err: errDropped}
	default:
		status := cmp.Or(f.Status, http.StatusInternalServerError)
		r = detailedFailure(status, cmp.Or(f.Message, http.StatusText(status)), f.Details)
		charged = status == http.StatusRequestTimeout || status == http.StatusUnprocessableEntity
	}
	entry.Accepted = true
	if charged {
		entry.Credits = job.cost
		s.credits -= job.cost
	}
	if s.cfg.Processing != nil {
		r.work = max(s.cfg.Processing(entry.Path), 0)
	}
	return r
}
