// Package manifest reads Kubernetes objects from the files that people have:
// YAML or JSON, one document or many, in lists or not, in UTF-8 or, with
// a byte order mark, UTF-16.
//
// It streams, so memory follows the largest object rather than the file. A
// document that cannot be read becomes a Problem and the rest are still read.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
)

// Limits on input. Passing one is a Problem.
const (
	// MaxFileBytes bounds one file or stream.
	MaxFileBytes = 2 << 30
	// MaxObjectBytes bounds one object. An API server accepts 3 MiB.
	MaxObjectBytes = 8 << 20
	// MaxDepth bounds the nesting of maps and sequences in one object.
	MaxDepth = 256
	// MaxListDepth bounds the nesting of List kinds.
	MaxListDepth = 8
	// MaxAliasValues bounds how many values one file's YAML aliases expand to. Each byte of YAML
	// adds one, so that a large file may use aliases at a modest rate.
	MaxAliasValues = 100_000
	// MaxQuantityDigits bounds a run of digits in a resource quantity, and MaxExponentDigits its exponent.
	MaxQuantityDigits, MaxExponentDigits = 64, 2

	maxProblemsPerFile = 100
)

// Position is where something starts in a file. Line is 0 for the whole file.
type Position struct {
	File string
	Line int
}

// String returns "file:line", or the file alone.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Object is one Kubernetes object, with its apiVersion as written.
type Object struct {
	Position
	APIVersion string
	Kind       string
	Namespace  string
	Name       string
	// JSON is the whole object, whatever the file's format. The caller may keep it.
	JSON []byte
}

// Decode fills into from the object as an API server would: field names are
// case-sensitive and unknown fields are ignored.
func (o Object) Decode(into any) error {
	if err := checkQuantities(o.JSON, into); err != nil {
		return err
	}
	return json.Unmarshal(o.JSON, into)
}

// Problem is a part of the input that was not read.
type Problem struct {
	Position
	Reason string
	Fix    string
	// WrongFormat means that the file is of a format that is not read, so what it gave is of no use.
	WrongFormat bool
}

func (p Problem) Error() string {
	return fmt.Sprintf("%s: %s. %s", p.Position, p.Reason, p.Fix)
}

// Summary tells what was read, so that "nothing wrong" and "nothing there" differ.
type Summary struct {
	Files   int
	Objects int
	// Other counts well-formed documents that are not Kubernetes objects, such as a chart's values.
	Other int
	// TypedLists holds the item type of each list like PodList, which shows
	// that the type was asked for even if the list is empty.
	TypedLists []metav1.TypeMeta
	Problems   []Problem
}

// Err joins the problems, for callers that need all of their input.
func (s Summary) Err() error {
	errs := make([]error, len(s.Problems))
	for i, p := range s.Problems {
		errs[i] = p
	}
	return errors.Join(errs...)
}

// Read calls visit for each object in r, which positions call name. The only
// error that it returns is one from visit, which ends the reading.
func Read(name string, r io.Reader, visit func(Object) error) (Summary, error) {
	var summary Summary
	err := read(name, r, visit, &summary)
	return summary, err
}

func read(name string, r io.Reader, visit func(Object) error, summary *Summary) error {
	summary.Files++
	p := &parser{file: name, visit: visit, summary: summary, aliasRoom: MaxAliasValues}
	text, earlier := newTextReader(r), len(summary.Problems)
	p.stream(newInput(text, 1, 64<<10))
	if errors.Is(p.err, errWrongFormat) {
		return nil
	}
	if errors.Is(text.err, errNotText) {
		// Complaints about its syntax would hide the cause.
		summary.Problems = summary.Problems[:earlier]
	} else if extra := p.problems - maxProblemsPerFile; extra > 0 {
		summary.Problems = append(summary.Problems, Problem{
			Position: Position{File: name}, Reason: fmt.Sprintf("%d more documents could not be read", extra), Fix: "Correct the ones named and run again.",
		})
	}
	if p.err == nil && text.err != nil && !errors.Is(text.err, io.EOF) {
		summary.Problems = append(summary.Problems, unreadable(name, text.err))
	}
	return p.err
}
