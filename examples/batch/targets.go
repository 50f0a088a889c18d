package main

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxListBytes = 64 << 20
	maxBadLines  = 10 // to report
)

// A target is one URL of the list.
type target struct {
	url  string
	line int
}

// String leaves out the userinfo and the query, which often hold secrets. The line
// tells apart URLs that differ only there.
func (t target) String() string {
	u, err := url.Parse(t.url)
	if err != nil {
		return fmt.Sprintf("line %d", t.line)
	}
	return fmt.Sprintf("%s (line %d)", &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}, t.line)
}

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	comment  = regexp.MustCompile(`(^|[\s\pZ])#.*`)
	scheme   = regexp.MustCompile(`^\w+://`)
	domain   = regexp.MustCompile(`^([\pL\pM\pN_-]+\.)+[\pL\pM\pN-]{2,}\.?$`)
)

// loadTargets returns the list's URLs, each once, and how many repeats it dropped.
func loadTargets(path string) (targets []target, repeats int, err error) {
	text, err := readText(path)
	if err != nil {
		return nil, 0, err
	}
	var bad []error
	seen := make(map[string]bool)
	for i, line := range strings.Split(lineEnds.Replace(text), "\n") {
		// Files that were joined have a byte-order mark at the start of each part.
		line = strings.TrimSpace(comment.ReplaceAllString(strings.TrimPrefix(line, "\ufeff"), ""))
		if line == "" {
			continue
		}
		switch address, err := parseTarget(line); {
		case err != nil:
			bad = append(bad, fmt.Errorf("%s:%d: %w", path, i+1, err))
		case seen[address]:
			repeats++
		default:
			seen[address] = true
			targets = append(targets, target{address, i + 1})
		}
	}
	switch {
	case len(bad) > 0:
		shown := errors.Join(bad[:min(len(bad), maxBadLines)]...)
		return nil, 0, fmt.Errorf("nothing was sent, because of %s:\n%w", count(len(bad), "bad line"), shown)
	case len(targets) == 0:
		return nil, 0, fmt.Errorf("%s has no URLs", path)
	}
	return targets, repeats, nil
}

func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxListBytes+1))
	switch text := string(data); {
	case err != nil:
		return "", err
	case len(text) > maxListBytes:
		return "", fmt.Errorf("%s is over %d MiB: split it", path, maxListBytes>>20)
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s is not UTF-8 text (it may be UTF-16, or a spreadsheet): save it as plain text in UTF-8", path)
	default:
		return text, nil
	}
}

// parseTarget returns the URL on a line. Its errors never quote the line, which
// may hold a secret.
func parseTarget(line string) (string, error) {
	switch {
	case strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) && !unicode.IsSpace(r) }):
		return "", errors.New("there is an invisible character on the line, such as a colour code: type it again")
	case strings.ContainsFunc(line, unicode.IsSpace):
		return "", errors.New("expected one URL, with no space in it: write a space as %20, or put # before a comment")
	}
	bare := !scheme.MatchString(line)
	if bare {
		line = "https://" + line
	}
	u, err := url.Parse(line)
	switch {
	case err == nil && u.Scheme != "http" && u.Scheme != "https":
		return "", errors.New("expected a URL that starts with http:// or https://")
	case err != nil, bare && u.User != nil, !isPublicName(u.Hostname()):
		return "", errors.New("expected a URL such as https://example.com/page, with no quotes or other columns; put # before a heading")
	}
	return line, nil
}

func isPublicName(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || domain.MatchString(host)
}

// saveTargets writes a list that loadTargets reads, to a new file beside the results.
func saveTargets(resultsPath string, targets []target) (path string, err error) {
	dir, name := filepath.Dir(resultsPath), filepath.Base(resultsPath)
	f, err := os.CreateTemp(dir, strings.TrimSuffix(name, filepath.Ext(name))+"-left-*.txt")
	if err != nil {
		return "", fmt.Errorf("list what is left: %w", err)
	}
	var text strings.Builder
	for _, t := range targets {
		text.WriteString(t.url + "\n")
	}
	_, err = f.WriteString(text.String())
	return f.Name(), errors.Join(err, f.Close())
}
