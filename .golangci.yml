version: "2"

run:
  build-tags: [browser, chaos, interop, slow]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    exhaustive:
      # A switch on a closed set, such as plan.Kind, names every member, even if it has a default,
      # so that adding a member shows each switch that must handle it.
      default-signifies-exhaustive: false
      # Left out are the open sets, the libraries' sets, and those that are internal.
      ignore-enum-types: '/ledger\.Type$|/runs\.Status$|^cel\.dev/|^go\.opentelemetry\.io/|/internal/'

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [example.com/rostrum]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
