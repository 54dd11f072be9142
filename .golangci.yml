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
      # A switch on one of our closed sets names every member, even if it has a default,
      # so that adding a member shows every place that must handle it.
      default-signifies-exhaustive: false

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [example.com/rostrum]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
