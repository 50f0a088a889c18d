// Package nginx runs batches against a real nginx with limit_req, which its tests
// start on loopback. Without nginx they skip or, if CI is set, fail.
package nginx
