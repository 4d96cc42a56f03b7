package manifest

import (
	"bytes"
	"fmt"
	"regexp"
)

// parser reads one file. YAML is turned into JSON with the same line numbers,
// so objects and lists are recognised in one place.
type parser struct {
	file      string
	visit     func(Object) error
	summary   *Summary
	problems  int
	latest    flaw
	listDepth int
	// aliasRoom is how many more values the aliases of the file may expand to.
	aliasRoom int
	err       error
}

// flaw is why a document cannot be read.
type flaw struct {
	line        int
	reason, fix string
}

func (f *flaw) Error() string { return f.reason }

func tooLarge(line int) *flaw {
	return &flaw{line, fmt.Sprintf("the object is larger than the limit of %d MiB", MaxObjectBytes>>20), "Leave it out: no API server would accept it."}
}

func tooDeep(line int) *flaw {
	return &flaw{line, fmt.Sprintf("the object is nested deeper than the limit of %d levels", MaxDepth), "Flatten it or leave it out."}
}

func unrendered(line int) *flaw {
	return &flaw{line, "this is a template that has not been rendered", "Render it first, for example with helm template, and pass the result."}
}

func (p *parser) report(f *flaw) {
	// The line at which JSON breaks is tried again as the start of a document, and may break alike.
	if *f == p.latest {
		return
	}
	p.latest = *f
	if p.problems++; p.problems <= maxProblemsPerFile {
		p.summary.Problems = append(p.summary.Problems, Problem{Position: Position{p.file, f.line}, Reason: f.reason, Fix: f.fix})
	}
}

// A quoted first key tells JSON from YAML's flow style and from a template.
var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*["}]`)

func (p *parser) stream(in *input) {
	// Both last until the next document marker. What is left of broken JSON is not worth more problems.
	var afterJSON, broken bool
	for p.err == nil && len(in.peek(1)) > 0 {
		atBoundary := in.atBoundary()
		ahead := in.peek(1024)
		switch text := bytes.TrimLeft(ahead, " \t"); {
		case atBoundary:
			in.skip(3)
			afterJSON, broken = false, false
		case len(text) == 0:
			in.skip(len(ahead))
		case text[0] == '\n' || text[0] == '#' || bytes.HasPrefix(ahead, []byte("%YAML")):
			in.skipLine()
		case jsonStart.Match(text):
			if afterJSON = true; !p.jsonDocument(in) {
				broken = true
				in.skipToNextJSON()
			}
		case p.refusesClusterInfo(in):
		case afterJSON:
			if !broken {
				p.report(invalidJSON(in.line, "text follows the end of a value"))
			}
			in.skipLine()
			in.skipToNextJSON()
		default:
			p.yamlDocument(in)
		}
	}
}

// skipToNextJSON moves to a line that can start a document.
func (in *input) skipToNextJSON() {
	for !in.atBoundary() && (!in.atLineStart || in.peek(1)[0] != '{') {
		in.skipLine()
	}
}
