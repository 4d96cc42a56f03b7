package ci

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/view"
)

// What the quiet table spells out. The rest gets a line for each check.
const (
	shownPerCheck = 10
	fewWarnings   = 3
)

const indent = "    "

// Table writes the verdict, then what blocks or is unknown, then a line for each other check that
// found something. With verbose it spells out every finding.
func Table(w io.Writer, r Result, style view.Style, verbose bool) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s: %s\n", style.Bold(badge(style, string(r.Verdict))), r.tally())

	type group struct {
		severity v1alpha1.Severity
		check    string
	}
	var (
		shown  = map[group]int{}
		folded = map[group][]string{}
		order  []group
	)
	few := r.Counts().Warn <= fewWarnings
	for _, f := range mergeUnknowns(preflight.Printable(r.Findings)) {
		g := group{f.Severity, f.Check}
		prominent := f.Severity != v1alpha1.SeverityInfo && (f.Severity != v1alpha1.SeverityWarn || few)
		if verbose || prominent && shown[g] < shownPerCheck {
			shown[g]++
			writeFinding(out, f, style)
			continue
		}
		if folded[g] == nil {
			order = append(order, g)
		}
		folded[g] = append(folded[g], preflight.ObjectName(f.Object))
	}

	notes, width := r.Notes, 0
	for _, g := range order {
		width = max(width, utf8.RuneCountInString(g.check))
	}
	if len(order) > 0 {
		fmt.Fprintln(out)
		notes = append([]string{"To see every finding with its fix, run preflight with -v."}, notes...)
	}
	for _, g := range order {
		count := fmt.Sprint(len(folded[g]))
		if shown[g] > 0 {
			count = "+" + count
		}
		names := slices.Compact(slices.DeleteFunc(folded[g], func(name string) bool { return name == "" }))
		padding := strings.Repeat(" ", max(0, len(v1alpha1.SeverityUnknown)-len(g.severity)))
		line := fmt.Sprintf("%s%s  %-*s  %5s  %s", badge(style, string(g.severity)), padding, width, g.check, count, phrase.List(names, 2))
		fmt.Fprintln(out, strings.TrimRight(line, " "))
	}
	if len(notes) > 0 {
		fmt.Fprintln(out)
	}
	for _, note := range notes {
		fmt.Fprintln(out, style.Dim(phrase.Line(note)))
	}
	return out.Flush()
}

// mergeUnknowns tells once of a cause that stopped several checks.
func mergeUnknowns(findings []preflight.Finding) []preflight.Finding {
	type cause struct{ name, message, source string }
	var merged []preflight.Finding
	first := map[cause]int{}
	for _, f := range findings {
		c := cause{f.Object.Namespace + "/" + f.Object.Name, f.Message, f.Source}
		at, seen := first[c]
		switch {
		case f.Severity != v1alpha1.SeverityUnknown:
			merged = append(merged, f)
		case !seen:
			first[c], merged = len(merged), append(merged, f)
		default:
			if !slices.Contains(strings.Split(merged[at].Check, ", "), f.Check) {
				merged[at].Check += ", " + f.Check
			}
			if merged[at].Object != f.Object {
				merged[at].Object = v1alpha1.ObjectRef{}
			}
		}
	}
	return merged
}

func writeFinding(out io.Writer, f preflight.Finding, style view.Style) {
	heading := fmt.Sprintf("%s  %s  %s", badge(style, string(f.Severity)), f.Check, style.Bold(preflight.ObjectName(f.Object)))
	fmt.Fprintf(out, "\n%s\n", strings.TrimRight(heading, " "))
	// Only the message is wrapped: a fix may be a command to copy.
	lines := strings.Split(details(f), "\n")
	for _, line := range wrap(lines[0], style.Width-len(indent)) {
		fmt.Fprintln(out, indent+line)
	}
	for _, line := range lines[1:] {
		label, text, _ := strings.Cut(line, " ")
		fmt.Fprintln(out, indent+style.Dim(label), text)
	}
}

// badge pairs a symbol with the word for a verdict or a severity.
func badge(style view.Style, word string) string {
	switch word {
	case string(v1alpha1.VerdictPass):
		return style.Good("✓ " + word)
	case string(v1alpha1.SeverityBlock):
		return style.Bad("✗ " + word)
	case string(v1alpha1.SeverityWarn):
		return style.Warn("! " + word)
	case string(v1alpha1.SeverityInfo):
		return style.Dim("· " + word)
	}
	return style.Warn("? " + word)
}

func wrap(text string, width int) []string {
	if width < 20 {
		return []string{text}
	}
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+word) < width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
