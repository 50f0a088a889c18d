// Package sdk tests each preset under its vendor's own Go SDK, against loopback
// servers that answer as the vendor documents. The constructors here are the
// ones that docs/presets.md shows.
package sdk
