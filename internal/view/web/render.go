package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/rollout/forecast"
	"github.com/nodemolt/nodemolt/internal/view"
	"github.com/nodemolt/nodemolt/internal/view/ci"
)

var (
	//go:embed assets/*.html
	templates embed.FS
	//go:embed assets/style.css
	style string
	//go:embed assets/live.js
	script string
)

// page is one whole document. A report is a page that is not Live, and has no link and no script.
type page struct {
	Title, Context string
	// View names the template that draws Body.
	View string
	Body any
	Live bool
	Time time.Time
	// Notices say what could not be read.
	Notices []string
}

// contentPolicy lets a page use its own style and script, and nothing else.
func contentPolicy() string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; base-uri 'none'; form-action 'self'; connect-src 'self'; img-src data:; style-src " + hash(style) + "; script-src " + hash(script)
}

func (p page) write(w io.Writer) error {
	all := template.New("page.html")
	all.Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
		"policy": contentPolicy,
		"body": func() (template.HTML, error) {
			var body strings.Builder
			err := all.ExecuteTemplate(&body, p.View, p.Body)
			return template.HTML(body.String()), err
		},
		"text":   func(value any) string { return phrase.Line(fmt.Sprint(value)) },
		"list":   func(items []string, limit int) string { return phrase.Line(phrase.List(items, limit)) },
		"count":  phrase.Count,
		"tone":   tone,
		"object": preflight.ObjectName,
		"utc":    func(t time.Time) string { return t.UTC().Format("Mon 2 Jan 2006, 15:04 UTC") },
		"age":    func(t time.Time) string { return duration.HumanDuration(max(p.Time.Sub(t), 0)) },
		"until":  func(t time.Time) string { return duration.HumanDuration(max(t.Sub(p.Time), 0)) },
		"past":   func(t time.Time) bool { return !t.After(p.Time) },
		"old":    func(t time.Time) bool { return p.Time.Sub(t) > image.SupportedAge },
		"number": func(n *int) int { return *n },
	})
	if _, err := all.ParseFS(templates, "assets/*.html"); err != nil {
		return err
	}
	// Nothing is written of a page that fails halfway.
	var whole bytes.Buffer
	if err := all.Execute(&whole, p); err != nil {
		return err
	}
	_, err := whole.WriteTo(w)
	return err
}

// tone is the class that colors a word. The word itself is always shown too.
func tone(word any) string {
	switch fmt.Sprint(word) {
	case "Pass", "Succeeded", "Done", "Added":
		return "good"
	case "Block", "Failed", "Stalled", "Held", "Blocked", "Removed":
		return "bad"
	case "Warn", "Unknown", "Paused", "Cancelling", "Waiting":
		return "warn"
	case "Info", "Pending", "Cancelled", "Gone":
		return "quiet"
	}
	return "active"
}

// findings is a verdict with its evidence.
type findings struct {
	Heading  string
	Verdict  v1alpha1.Verdict
	Findings []v1alpha1.Finding
	// Omitted counts the findings that a live page leaves out.
	Omitted int
}

// WritePreflight writes the findings as one file that loads nothing else.
func WritePreflight(w io.Writer, result ci.Result, now time.Time) error {
	body := struct {
		Report  findings
		Summary string
		Notes   []string
	}{findings{Heading: "Findings", Verdict: result.Verdict, Findings: result.Findings}, result.Summary(), result.Notes}
	return page{Title: "Pre-flight", View: "preflight", Body: body, Time: now}.write(w)
}

// WritePlan writes the forecast as one file that loads nothing else.
func WritePlan(w io.Writer, f *forecast.Forecast, target v1alpha1.Target, now time.Time) error {
	body := struct {
		*forecast.Forecast
		Target string
		Facts  []view.Fact
		Chart  chart
	}{f, view.Target(target), view.ForecastFacts(f), draw(planned(f, now), now, time.Time{})}
	return page{Title: "Plan", View: "plan", Body: body, Time: now}.write(w)
}
