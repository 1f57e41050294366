package metrics

// Render does what Run does for each new Report.
func Render(e *Exporter) { e.prepare(e.source.Reports()) }
