GOLANGCI_LINT ?= golangci-lint

.PHONY: build test race lint demo browser interop sim fuzz chaos bench bench-scale k8s-check real-model dist clean

build:
	go build -o bin/ ./cmd/orchestrator ./cmd/executor

# It ends with the names of any tests that this machine lacks something for.
test:
	@skipped=$$(mktemp); ROSTRUM_SKIPPED=$$skipped go test ./...; status=$$?; cat "$$skipped"; rm "$$skipped"; exit $$status

race:
	go test -race ./...

lint:
	$(GOLANGCI_LINT) run ./...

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
	go test -tags chaos ./internal/testing/chaos -count 1 -v -timeout 30m

# Rostrum beside its peers, some of which it downloads. ARGS takes flags; see bench/README.md.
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

# Downloads llama.cpp and a small model; see docs/models.md.
real-model: build
	scripts/real-model/run

# Archives for Linux and macOS, with their checksums, in dist/.
dist:
	scripts/dist

clean:
	rm -rf bin dist .tools
