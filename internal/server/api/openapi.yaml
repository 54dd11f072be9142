# Served as JSON at /openapi.json, with openapi.components.yaml after it. The tests beside them compare them with the
# routes, the types and real responses.
openapi: 3.1.0
info:
  title: Rostrum
  version: "1"
  description: >-
    Submit, follow and steer runs. Each operation's security names the scope that its token needs; admin includes all.
    A request's unknown fields are refused, and a response may gain fields. A token without the scope read sees only a
    run's id, status and times. Long answers are streamed. One that fails midway ends with the byte 0x1E, the text
    rostrum-failure: and a Problem, and its connection is then broken.

paths:
  /v1/runs:
    post:
      operationId: submitRun
      summary: Start a run. It is on disk before the answer is sent
      security: &submit [{token: [submit]}]
      parameters:
        - &steps {name: steps, in: query, description: False leaves out the run's steps, schema: {type: boolean, default: true}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Submission"}}}}
      responses: &submitted
        "200": {description: The run that was started before with this key, content: &runBody {application/json: {schema: &Run {$ref: "#/components/schemas/Run"}}}}
        "201": {description: The new run, headers: {Location: {description: The run's path, schema: &string {type: string}}}, content: *runBody}
        default: &problem {$ref: "#/components/responses/Problem"}
    get:
      operationId: listRuns
      summary: List runs, newest first, without steps, outputs or child runs
      security: &read [{token: [read]}]
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: before, in: query, description: The last run of the page before, schema: *string}
        - {name: status, in: query, schema: &runStatus {enum: [queued, running, paused, succeeded, failed, cancelled]}}
        - {name: search, in: query, description: "Part of a name or a title, or the start of an id", schema: *string}
        - {name: plan, in: query, description: The whole name of the run's plan, schema: *string}
        - {name: label, in: query, description: "K=V. With several, a run must have them all", schema: {type: array, items: *string}}
      responses: {"200": {description: The runs, content: {application/json: {schema: {type: array, items: *Run}}}}, default: *problem}
  /v1/runs/{run}:
    parameters: &onRun
      - &run {name: run, in: path, required: true, description: "A run's id, a unique prefix of a recent one, or @latest", schema: *string}
    get:
      operationId: getRun
      summary: Get a run, or wait for its end
      security: *read
      parameters: [*steps, {name: wait, in: query, description: "The longest to wait for the run to end, such as 30s", schema: *string}]
      responses: &theRun {"200": {description: The run, content: *runBody}, default: *problem}
  /v1/runs/{run}/output:
    parameters: *onRun
    get:
      operationId: getOutput
      summary: Get the output of a run or a step
      security: *read
      description: It is streamed, and that of a for_each step may be of any size. The header Rostrum-Output-Bytes has the length of the whole JSON.
      parameters:
        - &anyStep {name: step, in: query, description: "A step or an item; without it, the whole run", schema: *string}
        - {name: offset, in: query, description: How many bytes of the JSON to leave out at its start, schema: {type: integer, minimum: 0}}
      responses: &theValue {"200": {description: The value, content: {application/json: {schema: {}}}}, default: *problem}
  /v1/runs/{run}/candidate:
    parameters: *onRun
    get:
      operationId: getCandidate
      summary: Get the latest output that a step put up for review
      security: *read
      parameters: [&step {name: step, in: query, required: true, description: A step or an item, schema: *string}]
      responses: *theValue
  /v1/runs/{run}/logs:
    parameters: *onRun
    get:
      operationId: getLogs
      summary: Get the logs of a step's attempts and reviews, oldest first
      security: *read
      parameters:
        - *step
        - &after {name: after, in: query, description: Only what follows the event with this seq, schema: &count {type: integer, minimum: 0}}
        - {name: limit, in: query, description: The most logs of attempts that have ended. Those of running ones follow the last page, schema: *count}
      responses: {"200": {description: The logs, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Log"}}}}}, default: *problem}
  /v1/runs/{run}/ledger:
    parameters: *onRun
    get:
      operationId: getLedger
      summary: Export a run's ledger so far, or that of @system
      security: *read
      parameters: [*after]
      responses:
        "200":
          description: An Event a line, in the exact bytes that are hashed
          content: {application/x-ndjson: &events {schema: *string, x-itemSchema: {$ref: "#/components/schemas/Event"}}}
        default: *problem
  /v1/runs/{run}/events:
    parameters: *onRun
    get:
      operationId: followEvents
      summary: Follow a run's ledger as server-sent events, up to its seal
      security: *read
      parameters: [*after, {name: Last-Event-ID, in: header, description: The last seq seen. It outranks after, schema: *count}]
      responses:
        "200":
          description: Each event's data is a ledger line, and its id that line's seq. A stream that ends before run.sealed can be resumed
          content: {text/event-stream: *events}
        default: *problem
  /v1/runs/{run}/blobs/{digest}:
    parameters: [*run, {name: digest, in: path, required: true, description: The SHA-256 that an event gives, schema: *string}]
    get:
      operationId: getBlob
      summary: Get a large value that the ledger names
      security: *read
      responses: &theBytes {"200": {description: The bytes, content: {application/octet-stream: {}}}, default: *problem}
  /v1/runs/{run}/commits:
    parameters: *onRun
    get:
      operationId: getCommits
      summary: Name the commits of a run that has a workspace, or of one step
      security: *read
      parameters: [*anyStep]
      responses: {"200": {description: The commits, content: {application/json: {schema: {$ref: "#/components/schemas/Commits"}}}}, default: *problem}
  /v1/runs/{run}/commits/{commit}:
    parameters: [*run, {name: commit, in: path, required: true, schema: *string}]
    get:
      operationId: getBundle
      summary: Get the git bundle that holds one of a run's commits
      security: *read
      responses: *theBytes
  /v1/runs/{run}/cancel:
    parameters: *onRun
    post:
      operationId: cancelRun
      summary: Cancel a run, or one step
      security: *submit
      parameters: [*anyStep]
      requestBody: {content: {application/json: {schema: {<<: &closed {type: object, additionalProperties: false}, properties: {step: {type: string, minLength: 1}}}}}}
      responses: *theRun
  /v1/runs/{run}/pause:
    parameters: *onRun
    post: {operationId: pauseRun, summary: Let running attempts end and start no others, security: *submit, responses: *theRun}
  /v1/runs/{run}/resume:
    parameters: *onRun
    post:
      operationId: resumeRun
      summary: Carry on a paused run, with new limits if they are given
      security: *submit
      requestBody: {content: {application/json: {schema: {<<: *closed, properties: &limits {tokens: *count, usd: &amount {type: number, minimum: 0}}}}}}
      responses: *theRun
  /v1/runs/{run}/retry:
    parameters: *onRun
    post:
      operationId: retryRun
      summary: Start a run that reuses the unchanged work of one that has ended
      description: With a plan, this needs the scope read as well.
      security: *submit
      parameters: [*steps]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Retry"}}}}
      responses: *submitted
  /v1/runs/{run}/tell:
    parameters: *onRun
    post:
      operationId: tellStep
      summary: Put a message into the next turn of a step's agent
      security: *submit
      requestBody: {required: true, content: {application/json: {schema: {<<: *closed, required: [step, text], properties: {step: *string, text: *string}}}}}
      responses: *theRun
  /v1/runs/{run}/signals/{name}:
    parameters: [*run, {name: name, in: path, required: true, description: The name that a step waits for, schema: *string}]
    post:
      operationId: signalRun
      summary: Send a run a signal. It is kept until a step takes it
      description: With neither value nor text, the value is null. A token without the scope read must give the run's whole id.
      security: [{token: [answer]}]
      requestBody:
        content:
          application/json:
            schema:
              <<: *closed
              not: {required: [value, text]}
              properties:
                value: {description: Any value that fits the step's output schema}
                text: {type: string, description: "The value as a person typed it, which is read as an answer's text is"}
                key: {type: string, description: "The same key, name and value count once; the key with another value is refused"}
      responses: *theRun
  /v1/runs/{run}/rows:
    parameters: *onRun
    get:
      operationId: getRows
      summary: Get the pages of a run's steps that differ from the caller's
      security: *read
      parameters: [{name: have, in: query, description: The tags of the caller's pages joined by dots, schema: *string}]
      responses: {"200": {description: The pages, content: {application/json: {schema: {$ref: "#/components/schemas/Rows"}}}}, default: *problem}
  /v1/runs/{run}/graph:
    parameters: *onRun
    get:
      operationId: getGraph
      summary: Get what each step waits for
      security: *read
      responses: {"200": {description: The graph, content: {application/json: {schema: {$ref: "#/components/schemas/Graph"}}}}, default: *problem}
  /v1/runs/{run}/definition:
    parameters: *onRun
    get:
      operationId: getDefinition
      summary: Get a step as the ledger stores it
      security: *read
      parameters: [*step]
      responses: {"200": {description: The step, content: &anObject {application/json: {schema: {type: object}}}}, default: *problem}
  /v1/runs/{run}/history:
    parameters: *onRun
    get:
      operationId: getHistory
      summary: Get the latest 200 events that match, less their plans, logs and checkpoints
      security: *read
      parameters:
        - *anyStep
        - {name: actor, in: query, schema: *string}
        - {name: type, in: query, description: The starts of types joined by commas, schema: *string}
        - *after
        - {name: before, in: query, description: Only the events before this seq, schema: *count}
      responses: {"200": {description: The events, content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}}, default: *problem}
  /v1/runs/{run}/verify:
    parameters: *onRun
    get:
      operationId: verifyLedger
      summary: Check a run's chain, seal and blobs
      security: *read
      responses: {"200": {description: What was found, content: {application/json: {schema: {$ref: "#/components/schemas/Verification"}}}}, default: *problem}
  /v1/runs/{run}/diff:
    parameters: *onRun
    get:
      operationId: getDiff
      summary: Get what a run or a step changed in its workspace
      description: The answer is 501 if the server has no git, or would have to clone a URL.
      security: *read
      parameters: [*anyStep]
      responses:
        "200":
          description: The patch, which is cut at 1 MiB
          content: {application/json: {schema: {type: object, required: [patch, cut], properties: {patch: *string, cut: {type: boolean}}}}}
        default: *problem
  /v1/overview:
    get:
      operationId: getOverview
      summary: Get the fleet, the backlog and the ids of the open questions
      description: Its parameters pick among the questions. With limit=0, it costs the same however many are open.
      security: *read
      parameters: &asking
        - {name: run, in: query, description: Only the questions of this run and its descendants, schema: *string}
        - {name: step, in: query, description: "With run, only those of this step or item of it", schema: *string}
        - {name: limit, in: query, description: "The size of a page; without it, all are listed", schema: *count}
        - {name: after, in: query, description: "The asked and the id of the last question of the page before, with a comma between", schema: *string}
        - {name: offset, in: query, description: "How many to leave out, in place of after", schema: *count}
      responses: {"200": {description: The overview, content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}, default: *problem}
  /v1/preview:
    post:
      operationId: previewPlan
      summary: Check a plan and read typed inputs, without starting anything
      security: *submit
      requestBody:
        required: true
        content:
          application/json:
            schema: {<<: *closed, required: [plan], properties: {plan: {type: [object, string]}, texts: {type: object, additionalProperties: *string}}}
      responses: {"200": {description: What would be submitted, content: {application/json: {schema: {$ref: "#/components/schemas/Preview"}}}}, default: *problem}
  /v1/times:
    post:
      operationId: planTimes
      summary: List when a plan's schedules would fire, without storing it
      security: *read
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *closed
              required: [plan]
              properties:
                plan: {type: [object, string]}
                from: {type: string, format: date-time, description: Only later times are listed. The default is now}
                count: {type: integer, minimum: 1, default: 10, description: "At most 100,000, divided by the number of schedules"}
      responses: {"200": {description: The times in UTC, content: {application/json: {schema: {type: array, items: {type: string, format: date-time}}}}}, default: *problem}
  /v1/questions:
    get:
      operationId: listQuestions
      summary: List the open questions, oldest first
      security: *read
      parameters: *asking
      responses: {"200": {description: The questions, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Question"}}}}}, default: *problem}
  /v1/questions/{id}:
    parameters: &onQuestion [{name: id, in: path, required: true, schema: *string}]
    get:
      operationId: getQuestion
      summary: Get a question, if it is open
      security: *read
      responses: {"200": {description: The question, content: {application/json: {schema: {$ref: "#/components/schemas/Question"}}}}, default: *problem}
  /v1/questions/{id}/answer:
    parameters: *onQuestion
    post:
      operationId: answerQuestion
      summary: Answer a question that is not an approval
      security: [{token: [answer]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *closed
              oneOf: [{required: [answer]}, {required: [text]}]
              properties:
                answer: {description: Any value}
                text: {type: string, description: As a person typed it. It is read as JSON if the question's schema is not a string's}
      responses: *theRun
  /v1/questions/{id}/approve:
    parameters: *onQuestion
    post:
      operationId: approve
      summary: Approve
      security: &approve [{token: [approve]}]
      requestBody: &note {content: {application/json: {schema: {<<: *closed, properties: {note: *string}}}}}
      responses: *theRun
  /v1/questions/{id}/reject:
    parameters: *onQuestion
    post: {operationId: reject, summary: Reject. For a review the note is the finding, security: *approve, requestBody: *note, responses: *theRun}
  /v1/executors:
    get:
      operationId: listExecutors
      summary: List the executors
      security: *read
      responses: {"200": {description: The executors, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Executor"}}}}}, default: *problem}
  /v1/tokens:
    get:
      operationId: listTokens
      summary: List the tokens
      security: &admin [{token: [admin]}]
      responses: {"200": {description: The tokens, content: {application/json: {schema: {type: array, items: &Token {$ref: "#/components/schemas/Token"}}}}}, default: *problem}
    post:
      operationId: createToken
      summary: Make a token with scopes for the API, or with roles for an executor
      security: *admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *closed
              required: [name]
              properties: {name: *string, scopes: &scopes {type: array, items: {enum: [read, submit, answer, approve, admin]}}, roles: &strings {type: array, items: *string}}
      responses: {"201": {description: The token with its secret, content: {application/json: {schema: *Token}}}, default: *problem}
  /v1/tokens/{name}/revoke:
    parameters: [{name: name, in: path, required: true, schema: *string}]
    post:
      operationId: revokeToken
      summary: End a token at once
      security: *admin
      responses: {"200": {description: Done, content: *anObject}, default: *problem}
  /v1/plans:
    post:
      operationId: applyPlan
      summary: Store a plan under its name. The same plan again, in any layout, is the same revision
      security: *admin
      requestBody:
        required: true
        content: {application/json: {schema: {<<: *closed, required: [plan], properties: {plan: {type: [object, string], description: "A plan, or its text in YAML or JSON"}}}}}
      responses: &storedPlan
        "200": {description: The stored plan, content: {application/json: {schema: &StoredPlan {$ref: "#/components/schemas/StoredPlan"}}}}
        default: *problem
    get:
      operationId: listPlans
      summary: List the stored plans by name, without their sources
      security: *read
      parameters:
        - {name: search, in: query, description: "Part of a name, in any letter case", schema: *string}
        - {name: after, in: query, description: The last name of the page before, schema: *string}
        - {name: limit, in: query, description: "The most to list. Without it, all", schema: *count}
        - {name: triggers, in: query, description: True adds each plan's triggers and firings, schema: {type: boolean, default: false}}
      responses: {"200": {description: The plans, content: {application/json: {schema: {type: array, items: *StoredPlan}}}}, default: *problem}
  /v1/plans/{name}:
    parameters: &onPlan [{name: name, in: path, required: true, schema: *string}]
    get:
      operationId: getPlan
      summary: Get a stored plan, with its source, its triggers and what those last did
      security: *read
      parameters: [{name: source, in: query, description: False leaves out the source and the inputs, schema: {type: boolean, default: true}}]
      responses: *storedPlan
  /v1/plans/{name}/start:
    parameters: *onPlan
    post:
      operationId: startPlan
      summary: Start a run of a stored plan, enabled or not. It is on disk before the answer is sent
      security: *submit
      parameters: [*steps]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Start"}}}}
      responses: *submitted
  /v1/plans/{name}/enable:
    parameters: *onPlan
    post:
      operationId: enablePlan
      summary: Let a stored plan's triggers fire, from now on
      security: *admin
      responses: *storedPlan
  /v1/plans/{name}/disable:
    parameters: *onPlan
    post:
      operationId: disablePlan
      summary: Stop a stored plan's triggers. Its runs go on
      security: *admin
      responses: *storedPlan
  /v1/plans/{name}/remove:
    parameters: *onPlan
    post:
      operationId: removePlan
      summary: Forget a stored plan. Its runs go on
      security: *admin
      responses: {"200": {description: Done, content: *anObject}, default: *problem}
  /v1/budgets:
    get:
      operationId: listBudgets
      summary: List the budgets by name, each with how its period stands
      security: *read
      responses: {"200": {description: The budgets, content: {application/json: {schema: {type: array, items: &PeriodBudget {$ref: "#/components/schemas/PeriodBudget"}}}}}, default: *problem}
  /v1/budgets/{name}:
    parameters: &onBudget [{name: name, in: path, required: true, schema: *string}]
    post:
      operationId: setBudget
      summary: Make a budget, or replace all of one. It needs usd or tokens, and counts its whole current period
      security: *admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *closed
              required: [per]
              properties: &budgetTerms
                name: {type: string, description: That of the path}
                per: {enum: [day, week, month], description: A week begins on Monday}
                zone: {type: string, description: The IANA zone whose midnights begin the periods. Default UTC}
                usd: {<<: *amount, description: The cap in dollars. 0 is none}
                tokens: {<<: *count, description: "The cap in tokens, in and out together. 0 is none"}
                labels: {type: [object, "null"], additionalProperties: *string, description: "It covers the runs that have them all, so with none every run"}
      responses: {"200": {description: The budget, content: {application/json: {schema: *PeriodBudget}}}, default: *problem}
  /v1/budgets/{name}/remove:
    parameters: *onBudget
    post:
      operationId: removeBudget
      summary: End a budget. The calls that wait at it go on
      security: *admin
      responses: {"200": {description: Done, content: *anObject}, default: *problem}
  /v1/prune:
    post:
      operationId: pruneRuns
      summary: Remove finished runs for good, by either runs or older_than
      security: *admin
      requestBody:
        required: true
        content: {application/json: {schema: {<<: *closed, properties: {runs: *strings, older_than: {type: string, examples: [30d]}, dry_run: &boolean {type: boolean}}}}}
      responses: {"200": {description: The ids of the runs, content: {application/json: {schema: *strings}}}, default: *problem}
  /v1/backup:
    get:
      operationId: backUp
      summary: Back up every run
      security: *admin
      responses: {"200": {description: A gzipped tar, content: {application/gzip: {}}}, default: *problem}
  /hooks/{name}:
    post:
      operationId: deliver
      summary: Start a stored plan from a delivery to its webhook
      description: >-
        It takes no token, but the proof that the plan's verify asks for: X-Hub-Signature-256, the headers of Standard Webhooks, or
        the webhook's secret as a bearer token. Refusals are 401 for a bad signature, 404 for a plan that is unknown or disabled,
        413 past 25 MiB, and 422 if the inputs can't be made.
      security: []
      parameters: [{name: name, in: path, required: true, description: A stored plan's, schema: *string}]
      requestBody: {content: {application/json: {schema: {}}, "*/*": {}}}
      responses:
        "200": {description: The run that this delivery started before, content: &delivered {application/json: {schema: {type: object, required: [run], properties: {run: *string}}}}}
        "202": {description: "The new run, which is on disk", content: *delivered}
        "204": {description: "The webhook's if is false, or this is a ping"}
        default: *problem
  /web/code:
    post:
      operationId: issueCode
      summary: Make the code of a link that signs one browser in
      description: Only the orchestrator's own admin token will do, and no named one.
      security: *admin
      responses: {"200": {description: The code, content: {application/json: {schema: {type: object, required: [code], properties: {code: *string}}}}}, default: *problem}
  /web/session:
    post:
      operationId: openSession
      summary: Trade a code for a token that has every scope but admin
      security: [{code: []}]
      responses: {"200": {description: The token, content: {application/json: {schema: {type: object, required: [token], properties: {token: *string}}}}}, default: *problem}
  /metrics:
    get:
      operationId: getMetrics
      summary: Get metrics for Prometheus
      security: []
      responses: &theText {"200": {description: Text, content: {text/plain: {schema: *string}}}, default: *problem}
  /healthz:
    get: {operationId: checkHealth, summary: Succeed if the process is alive, security: [], responses: *theText}
  /readyz:
    get: {operationId: checkReadiness, summary: Succeed if it can take work and its writer is not stuck, security: [], responses: *theText}
  /openapi.json:
    get: {operationId: getOpenAPI, summary: Get this document, security: [], responses: {"200": {description: OpenAPI 3.1, content: *anObject}, default: *problem}}
