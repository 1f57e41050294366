version: "2"
run:
  build-tags: [long]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, gocritic, misspell, nolintlint, unconvert, wastedassign]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (*bufio.Writer).WriteString]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
