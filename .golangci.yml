version: "2"

run:
  build-tags: [browser, chaos, interop, slow]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      # Imports run one way: formats, then the ledger and the bus, then the engine, the service and the programs.
      rules:
        formats:
          files: ["**/dag/*.go", "**/plan/*.go", "**/reviews/*.go", "**/roles/*.go", "**/ledger/*.go", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: only package bus speaks NATS}
            - {pkg: example.com/rostrum/bus, desc: the bus depends on this package}
            - {pkg: example.com/rostrum/client, desc: the client depends on this package}
            - {pkg: example.com/rostrum/executor, desc: the executor depends on this package}
        libraries:
          files: ["**/bus/*.go", "**/client/*.go", "**/executor/*.go", "**/internal/home/*.go", "!**/cmd/**", "!$test"]
          deny:
            - {pkg: example.com/rostrum/agent, desc: users' programs must not compile a model SDK}
            - {pkg: example.com/rostrum/plan, desc: users' programs must not compile CEL}
            - {pkg: example.com/rostrum/internal/server/embedded, desc: users' programs must not compile nats-server}
            - {pkg: go.opentelemetry.io/otel/sdk, desc: users' programs choose their own exporter}
            - {pkg: github.com/prometheus, desc: users' programs choose their own metrics}
            - {pkg: example.com/rostrum/internal/server/engine, desc: the engine depends on this package}
        engine:
          files: ["**/internal/server/engine/*.go", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: the engine does no I/O}
            - {pkg: os, desc: the engine does no I/O}
            - {pkg: net, desc: the engine does no I/O}
            - {pkg: sync, desc: the engine starts no goroutine}
            - {pkg: math/rand, desc: the engine is deterministic}
            - {pkg: crypto/rand, desc: the engine is deterministic}
        nats-server:
          files: ["$all", "!**/internal/server/embedded/*.go", "!**/internal/testing/bustest/*.go", "!$test"]
          deny:
            - {pkg: github.com/nats-io/nats-server, desc: it is confined to internal/server/embedded}
        openai:
          files: ["$all", "!**/agent/openai/*.go"]
          deny:
            - {pkg: github.com/openai, desc: it is confined to agent/openai}
        mcp:
          files: ["$all", "!**/agent/mcp/*.go", "!**/internal/cli/mcpserver/*.go"]
          deny:
            - {pkg: github.com/modelcontextprotocol, desc: it is confined to agent/mcp and internal/cli/mcpserver}
        anthropic:
          files: ["$all", "!**/agent/anthropic/*.go"]
          deny:
            - {pkg: github.com/anthropics, desc: it is confined to agent/anthropic}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [example.com/rostrum]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
