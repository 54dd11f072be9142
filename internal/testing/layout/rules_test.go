package layout

// In these tables, ./ stands for this module, and a path that ends in /... also covers all below it.

// rows is the layout. A package may link only those of its own row and of lower ones.
var rows = []patterns{
	0: {"./internal/base/..."},
	1: {"./plan", "./dag/...", "./roles/...", "./reviews", "./ledger", "./runs", "./bus/..."},
	2: {"./internal/natsbus", "./ledger/store", "./internal/workspace", "./internal/taskstate", "./internal/telemetry/...", "./internal/home/..."},
	3: {"./executor/...", "./client", "./internal/server/..."},
	4: {"./agent/...", "./internal/attempt/..."},
	5: {"./internal/handlers/..."},
	6: {"./internal/cli/..."},
	7: {"./cmd/...", "./examples/...", "./deploy/..."},
	8: {"./internal/testing/...", "./sdk/..."}, // so only tests link these
}

var (
	executorHalf  = patterns{"./executor/...", "./agent/...", "./internal/attempt/...", "./internal/handlers/..."}
	server        = patterns{"./internal/server/..."}
	stateMachines = patterns{"./internal/server/engine", "./internal/server/scheduler", "./internal/server/system", "./internal/server/core"}

	nats       = patterns{"github.com/nats-io/..."}
	natsServer = patterns{"github.com/nats-io/nats-server/..."}
	openAI     = patterns{"github.com/openai/..."}
	anthropic  = patterns{"github.com/anthropics/..."}
	mcp        = patterns{"github.com/modelcontextprotocol/..."}
	everything = patterns{"./..."}
)

var rules = []rule{{
	why:  "the executor's half never links the server",
	from: executorHalf, except: patterns{"./executor/executortest"}, to: server,
}, {
	why:  "the server never links the executor's half",
	from: server, to: executorHalf,
}, {
	why:  "commands reach the server through its API, or by starting a node",
	from: patterns{"./internal/cli/..."}, to: server, allowed: patterns{"./internal/server/node"}, scope: imports,
}, {
	why:  "the executor program has no server in it",
	from: patterns{"./cmd/executor"}, to: join(server, natsServer),
}, {
	why:  "the vocabulary and the state machines do no I/O",
	from: join(rows[1], stateMachines), to: join(nats, patterns{"net/http", "os/exec"}),
}, {
	why:  "a state machine is deterministic: it does no I/O, shares nothing between goroutines, and is given its randomness",
	from: stateMachines, to: patterns{"os/...", "net/...", "sync/...", "math/rand/...", "crypto/rand"}, scope: imports,
}, {
	why:  "the client speaks only HTTP",
	from: patterns{"./client"}, to: nats,
}, {
	why:  "users' programs must not compile CEL, a model's SDK or the NATS server, and they choose their own metrics and exporter",
	from: patterns{"./client", "./executor", "./bus/...", "./internal/home"},
	to:   join(openAI, anthropic, mcp, natsServer, patterns{"cel.dev/...", "github.com/prometheus/...", "go.opentelemetry.io/otel/sdk/..."}),
}, {
	why:  "one package embeds the NATS server, and one reads its files",
	from: everything, except: patterns{"./internal/server/embedded", "./internal/server/streamfiles", "./internal/testing/bustest"}, to: natsServer, scope: imports,
}, {
	why:  "one package uses OpenAI's SDK",
	from: everything, except: patterns{"./agent/openai"}, to: openAI, scope: importsWithTests,
}, {
	why:  "one package uses Anthropic's SDK, with one below it for each cloud",
	from: everything, except: patterns{"./agent/anthropic/..."}, to: anthropic, scope: importsWithTests,
}, {
	why:  "a user's program links a cloud's libraries only if it imports that cloud's package",
	from: patterns{"./agent/...", "./executor/...", "./client"}, except: patterns{"./agent/anthropic/bedrock", "./agent/anthropic/vertex"},
	to: patterns{"github.com/aws/...", "cloud.google.com/...", "google.golang.org/api/...", "google.golang.org/grpc/..."},
}, {
	why:  "only the MCP client and the MCP server use MCP's SDK",
	from: everything, except: patterns{"./agent/mcp", "./internal/cli/mcpserver"}, to: mcp, scope: importsWithTests,
}}
