package main

import (
	"bytes"
	"fmt"
	"html"
	"runtime"
	"slices"
	"strings"

	"example.com/rostrum/bench/internal/load"
)

type results struct {
	workloads []workload
	rows      []*row
}

type row struct {
	system
	version string
	// repetitions each hold the steps a second of every workload.
	repetitions [][]float64
}

func (r *row) median(workload int) float64 {
	var rates []float64
	for _, rep := range r.repetitions {
		rates = append(rates, rep[workload])
	}
	return load.Median(rates)
}

func (res results) find(name string) *row {
	if i := slices.IndexFunc(res.rows, func(r *row) bool { return r.name == name }); i >= 0 {
		return res.rows[i]
	}
	return nil
}

func (res results) caption() string {
	return fmt.Sprintf("Steps a second, the median of %d, on %d cores", len(res.rows[0].repetitions), runtime.NumCPU())
}

// printPeers writes the table, and reports whether no target was missed. Ratios need the baseline.
func (res results) printPeers() (met bool) {
	own, base := res.find(subject), res.find(baseline)
	res.printRates(base, 1)
	met = true
	if own != nil && base != nil {
		res.printRow("Rostrum's target, times DBOS", func(i int) string {
			target := res.workloads[i].target
			if own.median(i)/base.median(i) < target {
				met = false
				return fmt.Sprintf("%g×: MISSED", target)
			}
			return fmt.Sprintf("%g×: met", target)
		})
	}
	res.printVersions()
	return met
}

// printRates adds to each rate its ratio to that of base, unless that is nil.
func (res results) printRates(base *row, decimals int) {
	fmt.Printf("%s:\n\n", res.caption())
	res.printRow("", func(i int) string { return res.workloads[i].Name })
	res.printRow("---", func(int) string { return "---:" })
	for _, r := range res.rows {
		res.printRow(r.label, func(i int) string {
			if base == nil || r == base {
				return thousands(r.median(i))
			}
			return fmt.Sprintf("%s (%.*f×)", thousands(r.median(i)), decimals, r.median(i)/base.median(i))
		})
	}
}

func (res results) printVersions() {
	fmt.Println()
	for _, r := range res.rows {
		fmt.Printf("- %s: %s\n", r.label, r.version)
	}
}

func (res results) printRow(label string, cell func(workload int) string) {
	cells := make([]string, len(res.workloads))
	for i := range cells {
		cells[i] = cell(i)
	}
	printRow(label, cells...)
}

func printHeading(columns ...string) {
	printRow("", columns...)
	printRow("---", slices.Repeat([]string{"---:"}, len(columns))...)
}

func printRow(label string, cells ...string) {
	fmt.Printf("| %-38s |", label)
	for _, cell := range cells {
		fmt.Printf(" %18s |", cell)
	}
	fmt.Println()
}

func thousands(f float64) string {
	digits := fmt.Sprintf("%.0f", f)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// The chart has no background, and a picture can't see its page's theme, so its colours
// are mid-tones that stand out from both white and near-black.
const ink, ownBar, peerBar = "#767d86", "#2f81f7", "#9198a1"

const labelWidth, panelWidth, longestBar, rowHeight, barHeight, headerHeight = 240, 210, 145, 26, 16, 32

// svg draws a panel of bars for each workload, each on a linear scale of its own.
func (res results) svg() []byte {
	var b bytes.Buffer
	text := func(x, y int, attributes, s string) {
		fmt.Fprintf(&b, `<text x="%d" y="%d"%s>%s</text>`+"\n", x, y, attributes, html.EscapeString(s))
	}
	top := func(row int) int { return headerHeight + row*rowHeight }
	const textDrop = barHeight - 3
	width, height := labelWidth+len(res.workloads)*panelWidth, top(len(res.rows)+1)
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" role="img" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d"`+
		` font-family="system-ui, sans-serif" font-size="13" fill="%s">`+"\n<title>%s</title>\n", width, height, ink, res.caption())
	for j, r := range res.rows {
		text(labelWidth-12, top(j)+textDrop, ` text-anchor="end"`, r.label)
	}
	for i, w := range res.workloads {
		left, fastest := labelWidth+i*panelWidth, 0.0
		text(left, top(-1)+textDrop, ` font-weight="bold"`, w.Name)
		for _, r := range res.rows {
			fastest = max(fastest, r.median(i))
		}
		for j, r := range res.rows {
			length, colour := max(1, int(longestBar*r.median(i)/fastest)), peerBar
			if strings.HasPrefix(r.label, "Rostrum") {
				colour = ownBar
			}
			fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", left, top(j), length, barHeight, colour)
			text(left+length+6, top(j)+textDrop, "", thousands(r.median(i)))
		}
	}
	text(labelWidth, top(len(res.rows))+textDrop, "", res.caption()+". Each panel has its own scale.")
	b.WriteString("</svg>\n")
	return b.Bytes()
}
