// Package headers reads what an HTTP response says about waiting and quota.
//
// [Default] knows Retry-After, the IETF RateLimit drafts, the X-RateLimit
// family and the headers of several vendors, and needs no setup:
//
//	info := headers.Default(resp.Header, time.Now())
//	if wait, ok := info.Wait(); ok {
//		// The next request should wait that long.
//	}
//
// For an API with headers of its own, write a [Dialect]: usually a function
// that calls Default and corrects the result.
package headers
