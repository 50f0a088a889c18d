package policyfile

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/steady-go/steady/internal/route"
)

// A file is what a document asks for, whatever the base.
type file struct {
	top    *block
	routes []fileRoute
}

type fileRoute struct {
	*block
	patterns []pattern
}

type pattern struct {
	route.Pattern
	text, key string
}

// file reads a whole document. It returns false after a mistake that makes the
// rest not worth reading.
func (r *reader) file(root *yaml.Node) (file, bool) {
	if root == nil || isNull(root) {
		root = &yaml.Node{Kind: yaml.MappingNode}
	}
	f := file{top: newBlock("")}
	at := place{reader: r, block: f.top, line: root.Line}
	budget := maxBytes
	if mistake := measure(root, &budget, 0); mistake != nil {
		r.mistakes = append(r.mistakes, mistake)
		return f, false
	}
	if root.Kind != yaml.MappingNode {
		at.fail(`expected a mapping of sections, such as "retry: {max_attempts: 3}"`)
		return f, false
	}

	entries := slices.DeleteFunc(at.entries(root), func(e entry) bool { return strings.HasPrefix(e.key, "x-") })
	if e, ok := find(entries, "version"); ok {
		if version, _ := parseNumber(word(e.value)); version != 1 {
			at.child(e).expected("1, the only version that this release reads", e.value)
			return f, false
		}
	}
	if e, ok := find(entries, "routes"); ok && !isNull(e.value) {
		switch n := len(e.value.Content); {
		case e.value.Kind != yaml.SequenceNode:
			at.child(e).expected(`a list, each route starting with "- match:"`, e.value)
		case n > maxRoutes:
			at.child(e).fail("%d routes are more than the limit of 10,000", n)
			return f, false
		default:
			f.routes = r.routes(at.items(e.value))
		}
	}
	f.top.edit, _ = settingsFields.read(at, entries, "routes", "version", "$schema")
	return f, true
}

func find(entries []entry, key string) (entry, bool) {
	i := slices.IndexFunc(entries, func(e entry) bool { return e.key == key })
	if i < 0 {
		return entry{}, false
	}
	return entries[i], true
}

const aPattern = `a pattern such as "GET api.example.com/users/{id}", or a list of them`

func (r *reader) routes(items []entry) []fileRoute {
	r.patterns = make(map[string]int, len(items))
	var all []fileRoute
	for i, item := range items {
		fr := fileRoute{block: newBlock(fmt.Sprintf("#%d", i+1))}
		at := place{reader: r, block: fr.block, line: item.line}
		if item.value.Kind != yaml.MappingNode {
			at.expected(`a mapping with "match" and the settings to change`, item.value)
			continue
		}
		entries := at.entries(item.value)
		if e, ok := find(entries, "match"); ok {
			fr.patterns = at.child(e).match(e.value)
		} else {
			at.child(entry{key: "match", line: item.line}).fail("is missing: expected %s", aPattern)
		}
		if len(fr.patterns) > 0 {
			fr.route = fr.patterns[0].text
		}
		fr.edit, _ = settingsFields.read(at, entries, "match")
		all = append(all, fr)
	}
	return all
}

// match returns the patterns that are valid, and new to the file.
func (at place) match(n *yaml.Node) []pattern {
	items := at.items(n)
	if len(items) == 0 {
		at.fail("is empty: expected %s", aPattern)
	}
	var all []pattern
	for _, item := range items {
		here := at.on(item.line)
		if item.value.Kind != yaml.ScalarNode || isNull(item.value) {
			here.expected(aPattern, item.value)
			continue
		}
		parsed, err := route.Parse(item.value.Value)
		if err != nil {
			here.fail("%v", err)
			continue
		}
		p := pattern{parsed, strings.Join(strings.Fields(item.value.Value), " "), parsed.Key()}
		if first, twice := at.reader.patterns[p.key]; twice {
			here.fail("the pattern %q is given twice%s: keep one", p.text, firstOn(first))
			continue
		}
		at.reader.patterns[p.key] = item.line
		all = append(all, p)
	}
	return all
}
