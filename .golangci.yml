version: "2"
run:
  build-tags: [long]
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - lll
    - misspell
    - nolintlint
    - unconvert
    - wastedassign
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (*bufio.Writer).WriteString]
    gocritic:
      enabled-checks: [initClause]
    lll:
      line-length: 120
      tab-width: 1
    # The import rules of docs/architecture.md. Tests may import anything.
    depguard:
      rules:
        model:
          files: ["${base-path}/model/**", "!$test"]
          deny:
            - {pkg: github.com/thumper/thumper/, desc: model imports nothing of Thumper's}
        shared:
          files:
            - "${base-path}/{display,docs,outbound,retry,topology}/**"
            - "!$test"
          deny:
            - &internal {pkg: github.com/thumper/thumper/internal, desc: the core does not import the application}
            - &collector {pkg: github.com/thumper/thumper/collector, desc: only the application joins the core's parts}
            - &rules {pkg: github.com/thumper/thumper/rules, desc: only the application joins the core's parts}
            - &alerts {pkg: github.com/thumper/thumper/alerts, desc: only the application joins the core's parts}
        collector:
          files: ["${base-path}/collector/**", "!$test"]
          deny: [*internal, *rules, *alerts]
        rules:
          files: ["${base-path}/rules/**", "!$test"]
          deny: [*internal, *collector, *alerts]
        alerts:
          files: ["${base-path}/alerts/**", "!$test"]
          deny: [*internal, *collector, *rules]
        receivers:
          files: ["${base-path}/alerts/receivers/*/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/thumper/thumper/alerts/receivers/request]
          deny:
            - {pkg: github.com/thumper/thumper/alerts/receivers, desc: receivers share only render and request}
        product:
          files:
            - "${base-path}/{alerts,cmd,collector,display,docs,internal,outbound,retry,rules,topology}/**"
            - "!$test"
          deny:
            - {pkg: github.com/thumper/thumper/test, desc: the product does not import its tests' helpers}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, gci]
  settings:
    gci:
      sections: [standard, default, prefix(github.com/thumper/thumper)]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
