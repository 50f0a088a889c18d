// Package soak sends calls over HTTP/1.1 and HTTP/2 through a proxy that breaks
// connections, to a server that keeps restarting, all on loopback in one process.
// It is a test, and docs/soak.md describes it.
package soak
