package classify

import (
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/http"
	"strings"
)

// Default is the classifier for an API that follows HTTP:
//
//	1xx to 3xx                                   Success
//	429                                          Throttled
//	503 with Retry-After                         Unprocessed
//	408, and 5xx but for 501 and 505             Transient
//	any other status                             Permanent
//	a bad certificate, URL, method or header     Local
//	any other error before sending               Unprocessed
//	a timeout or lost connection after sending   Unknown
func Default(a Attempt) Verdict {
	switch status := a.Status(); {
	case a.Response == nil:
		return failure(a)
	case status < http.StatusBadRequest:
		return Verdict{Outcome: Success}
	case status == http.StatusTooManyRequests:
		return Verdict{Outcome: Throttled}
	case status == http.StatusServiceUnavailable && a.Response.Header.Get("Retry-After") != "":
		return Verdict{Outcome: Unprocessed, Reason: "unavailable"}
	case status == http.StatusNotImplemented, status == http.StatusHTTPVersionNotSupported:
		return Verdict{Outcome: Permanent}
	case status == http.StatusRequestTimeout, status/100 == 5:
		return Verdict{Outcome: Transient}
	default:
		return Verdict{Outcome: Permanent}
	}
}

// ByStatus returns a classifier that gives the listed statuses these outcomes,
// and leaves all else to [Default].
func ByStatus(outcomes map[int]Outcome) Classifier {
	outcomes = maps.Clone(outcomes)
	return func(a Attempt) Verdict {
		if outcome, ok := outcomes[a.Status()]; ok && a.Response != nil {
			return Verdict{Outcome: outcome}
		}
		return Default(a)
	}
}

func failure(a Attempt) Verdict {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](a.Err)
	record, notTLS := errors.AsType[tls.RecordHeaderError](a.Err)
	netErr, isNet := errors.AsType[net.Error](a.Err)
	switch {
	case !a.Sent && (untrusted || notTLS && record.Conn != nil):
		return Verdict{Outcome: Local, Reason: "tls"}
	case a.Request != nil && malformed(a.Request):
		return Verdict{Outcome: Local, Reason: "bad_request"}
	case !a.Sent:
		return Verdict{Outcome: Unprocessed, Reason: "not_sent"}
	case isNet && netErr.Timeout():
		return Verdict{Outcome: Unknown, Reason: "timeout"}
	default:
		return Verdict{Outcome: Unknown, Reason: "connection_lost"}
	}
}

// malformed reports whether net/http refuses to send req. Its errors for that
// have no type, so the request is examined instead.
func malformed(req *http.Request) bool {
	u := req.URL
	if u == nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" ||
		strings.ContainsFunc(u.RawQuery, isControl) || strings.ContainsFunc(req.Method, notToken) {
		return true
	}
	for name, values := range req.Header {
		if name == "" || strings.ContainsFunc(name, notToken) {
			return true
		}
		for _, v := range values {
			if strings.ContainsFunc(v, func(r rune) bool { return isControl(r) && r != '\t' }) {
				return true
			}
		}
	}
	return false
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

func notToken(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}
