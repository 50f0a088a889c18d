package classify

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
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
	case status == http.StatusServiceUnavailable && asksToWait(a.Response.Header):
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

func asksToWait(h http.Header) bool {
	values := h["Retry-After"] // Get would spend longer on the name than on the lookup
	return len(values) > 0 && values[0] != ""
}

func failure(a Attempt) Verdict {
	netErr, isNet := errors.AsType[net.Error](a.Err)
	// A base that reached the network took the request, whatever its scheme.
	taken := isNet || errors.Is(a.Err, io.EOF) || errors.Is(a.Err, io.ErrUnexpectedEOF)
	switch {
	case badHandshake(a.Err):
		return Verdict{Outcome: Local, Reason: "tls"}
	case a.Request != nil && (!taken && malformed(a.Request) || has[*net.AddrError](a.Err) && badPort(a.Request.URL)):
		return Verdict{Outcome: Local, Reason: "bad_request"}
	case !a.Sent:
		return Verdict{Outcome: Unprocessed, Reason: "not_sent"}
	case isNet && netErr.Timeout():
		return Verdict{Outcome: Unknown, Reason: "timeout"}
	default:
		return Verdict{Outcome: Unknown, Reason: "connection_lost"}
	}
}

// badHandshake reports whether the server's certificate was refused, by crypto/tls
// or by the user's own check, or the server does not speak TLS.
func badHandshake(err error) bool {
	record, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return notTLS && record.Conn != nil || has[*tls.CertificateVerificationError](err) ||
		has[x509.UnknownAuthorityError](err) || has[x509.HostnameError](err) || has[x509.CertificateInvalidError](err)
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// malformed reports whether net/http refuses to send req. Its errors for that
// have no type, so the request is examined instead.
func malformed(req *http.Request) bool {
	u := req.URL
	if u == nil || req.Header == nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" ||
		strings.ContainsFunc(u.RawQuery, isControl) || strings.ContainsFunc(req.Method, notToken) {
		return true
	}
	return badFields(req.Header) || badFields(req.Trailer)
}

// badPort reports whether u's port is out of range, which url.Parse lets by.
func badPort(u *url.URL) bool {
	if u == nil {
		return false
	}
	_, err := strconv.ParseUint(u.Port(), 10, 16)
	return errors.Is(err, strconv.ErrRange)
}

func badFields(h http.Header) bool {
	for name, values := range h {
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
