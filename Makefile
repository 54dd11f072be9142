GOLANGCI_LINT ?= golangci-lint
RUFF ?= ruff
MYPY ?= mypy
NODE_MODULES ?= .tools/node_modules

.PHONY: build test test-slow race lint lint-python lint-js demo browser interop sim fuzz chaos bench bench-scale k8s-check real-model prices dist clean

# The tests keep the same programs up to date, with the same flags: see internal/testing/programs.
build:
	go build -ldflags='-s -w' -o bin/ ./cmd/...

# The package that takes longest starts first. Many tests wait, so more packages run at once than there are cores.
PACKAGES ?= ./internal/testing/e2e ./...
AT_ONCE := $(shell expr $$(getconf _NPROCESSORS_ONLN) + 2)

# It ends with the names of any tests that this machine lacks something for. ARGS takes flags for go test.
# Vetting is left to the linter.
test:
	@skipped=$$(mktemp); ROSTRUM_SKIPPED=$$skipped go test -vet=off -p $(AT_ONCE) $(TEST_FLAGS) $(ARGS) $(PACKAGES); \
	status=$$?; cat "$$skipped"; rm "$$skipped"; exit $$status

# Also the tests tagged slow.
test-slow: TEST_FLAGS = -tags slow
test-slow: test

# The same under the race detector, which the programs that the tests start then have too.
race: TEST_FLAGS = -tags slow -race -timeout 30m
race: test

# The linter finds its cached results by the files' content, yet keeps their paths. With the cache of a checkout that has
# moved or gone it would miss the nolint comments, so each path has its own.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.tools/lint-cache$(CURDIR)
lint:
	$(GOLANGCI_LINT) run ./...
	cd bench && $(GOLANGCI_LINT) run ./...

# Types are checked in all but tests. Examples import frameworks that aren't installed here, whose decorators and classes
# then have no types.
lint-python:
	git ls-files -z '*.py' | xargs -0 $(RUFF) check --no-cache
	git ls-files -z '*.py' | xargs -0 $(RUFF) format --no-cache --check
	$(MYPY) --strict --python-version 3.10 sdk/python/rostrum sdk/conformance/worker.py
	git ls-files -z '*.py' ':!sdk' ':!*/testdata/*' | MYPYPATH=sdk/python xargs -0 $(MYPY) --strict --ignore-missing-imports \
		--allow-untyped-decorators --allow-subclassing-any

# It needs the node_tools of .ci/run, as `npm install --prefix .tools` installs them.
lint-js:
	git ls-files -z '*.js' '*.mjs' '*.cjs' | NODE_PATH=$(NODE_MODULES) xargs -0 $(NODE_MODULES)/.bin/eslint --max-warnings 0
	$(NODE_MODULES)/.bin/tsc -p internal/server/web
	$(NODE_MODULES)/.bin/tsc -p sdk/typescript --typeRoots $(NODE_MODULES)/@types

# A data folder of its own, so that the demo neither meets a server nor joins your runs.
demo: export ROSTRUM_DATA = $(CURDIR)/bin/demo-data
demo: export ROSTRUM_SERVER =
demo: build
	bin/orchestrator run examples/demo.yaml
	bin/orchestrator ledger @latest
	bin/orchestrator verify @latest

# 10,000 seeds of the simulation, and proof that it notices broken rules.
sim:
	go test ./internal/testing/sim -timeout 30m -seeds 10000
	internal/testing/sim/mutate

# Every fuzz target, for FUZZTIME each. ARGS takes flags for go test.
FUZZTIME ?= 30s
fuzz:
	scripts/fuzz $(FUZZTIME) $(ARGS)

# Real processes under load, through kills, pauses and cut connections.
chaos:
	go test -tags chaos ./internal/testing/chaos -count 1 -v -timeout 30m $(ARGS)

# Rostrum beside its peers, which it may download, then workers and the gateway. ARGS takes flags and names; see bench/README.md.
bench: build
	go build -C bench -o ../bin/ ./cmd/compare github.com/nats-io/nats-server/v2
	bin/compare $(ARGS)

# The targets for size. ARGS takes flags and names of benchmarks; see bench/README.md.
bench-scale: build
	go build -C bench -o ../bin/ ./cmd/scale
	bin/scale $(ARGS)

# The web UI, in Chromium.
browser:
	go test -tags browser -count 1 ./internal/server/web/...

# Real llama.cpp and MCP reference servers, which it downloads.
interop:
	scripts/interop

# Downloads a Kubernetes API server and buildah; see docs/deploying.md.
k8s-check:
	scripts/k8s-check

# Downloads llama.cpp and two small models. ARGS takes names of checks; see docs/models.md.
real-model: build
	scripts/real-model/run $(ARGS)

# Refreshes the built-in prices from LiteLLM's package, which it downloads; see docs/models.md.
prices:
	scripts/prices.py

# Archives for Linux and macOS, with their checksums, in dist/.
dist:
	scripts/dist

clean:
	rm -rf bin dist .tools
