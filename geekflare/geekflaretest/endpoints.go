package geekflaretest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

type endpoint struct {
	credits  int    // the lowest published price; 1 where none is published
	data     string // JSON
	searches bool   // takes a "query" in place of a "url"
}

var endpoints = map[string]*endpoint{
	"/brand":         {credits: 5, data: `{"name":"Example","domain":"example.com"}`},
	"/brokenlink":    {credits: 2, data: `[{"link":"https://example.com/about","status":200}]`},
	"/dnsrecord":     {credits: 1, data: `{"A":["192.0.2.1"],"AAAA":["2001:db8::1"]}`},
	"/dnssec":        {credits: 1, data: `{"isEnabled":true}`},
	"/lighthouse":    {credits: 10, data: `"https://files.example/report.html"`},
	"/loadtime":      {credits: 1, data: `{"dns":4,"connect":12,"tls":25,"total":140,"statusCode":200}`},
	"/metascraping":  {credits: 2, data: `{"title":"Example","description":"A made-up page."}`},
	"/mixedcontent":  {credits: 1, data: `{"insecure":[],"secure":["https://example.com/"]}`},
	"/mtr":           {credits: 1, data: `[{"hop":1,"host":"192.0.2.1","loss":0,"avg":1.2}]`},
	"/openport":      {credits: 2, data: `[80,443]`},
	"/ping":          {credits: 2, data: `{"requests":3,"loss":0,"min":11,"avg":12,"max":13}`},
	"/redirectcheck": {credits: 1, data: `[{"url":"https://example.com/","status":200}]`},
	"/screenshot":    {credits: 5, data: `"https://files.example/screenshot.png"`},
	"/search":        {credits: 2, data: `[{"title":"Example","url":"https://example.com/","position":1}]`, searches: true},
	"/tlsscan":       {credits: 1, data: `{"protocols":{"tls10":false,"tls11":false,"tls12":true,"tls13":true}}`},
	"/up":            {credits: 1, data: `{"statusCode":200,"reasonPhrase":"OK"}`},
	"/url2pdf":       {credits: 5, data: `"https://files.example/page.pdf"`},
	"/webscraping":   {credits: 1, data: `"<html><body>A made-up page.</body></html>"`},
}

const creditsWithCountries = 8 // /loadtime, measured from several places

// Endpoints returns the 18 paths that a Server answers, sorted.
func Endpoints() []string { return slices.Sorted(maps.Keys(endpoints)) }

func checkEndpoint(path string) error {
	if endpoints[path] == nil {
		return fmt.Errorf("unknown endpoint %q, want one of %v", path, Endpoints())
	}
	return nil
}

const maxBody = 1 << 20

// A job is what a request asks for.
type job struct {
	endpoint *endpoint // nil if there is none at the path
	target   string
	valid    bool
	cost     int
}

func readJob(path string, body []byte) job {
	j := job{endpoint: endpoints[path]}
	var in struct {
		URL       string   `json:"url"`
		Query     string   `json:"query"`
		Countries []string `json:"targetCountries"`
	}
	if j.endpoint == nil || json.Unmarshal(body, &in) != nil {
		return j
	}
	j.cost = j.endpoint.credits
	if path == "/loadtime" && len(in.Countries) > 0 {
		j.cost = creditsWithCountries
	}
	if j.endpoint.searches {
		j.target, j.valid = in.Query, strings.TrimSpace(in.Query) != ""
	} else {
		j.target, j.valid = in.URL, namesSite(in.URL)
	}
	return j
}

// namesSite reports whether target is a web address, with or without a scheme.
func namesSite(target string) bool {
	if !strings.Contains(target, "://") {
		target = "https://" + target
	}
	u, err := url.Parse(target)
	return err == nil && u.Hostname() != "" && (u.Scheme == "https" || u.Scheme == "http")
}
