# Read as the rest of openapi.yaml, whose anchors it uses.
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
    code: {type: http, scheme: bearer, description: The code of a sign-in link. It works once}
  responses:
    Problem:
      description: >-
        400: the request or the plan is wrong. 401: the token is missing or wrong. 403: it lacks the scope. 404: no such thing.
        409: too early or too late. 413: past a limit of size. 503: try again. 507: the disk is full.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
  schemas:
    Problem:
      type: object
      description: An RFC 9457 problem. A bad plan's has faults
      required: [status, title, detail]
      properties:
        status: *count
        title: *string
        detail: *string
        faults: {type: array, items: {type: object, required: [line, column, message], properties: {line: *count, column: *count, message: *string}}}
    Submission:
      <<: *closed
      required: [plan]
      properties: &submission
        plan: {type: [object, string], description: "A plan, or its text in YAML or JSON. `orchestrator schema` describes it"}
        inputs: {type: [object, "null"]}
        key: {type: string, description: "The same key, plan and inputs return the same run; the key with anything else is refused"}
        labels: {type: [object, "null"], additionalProperties: *string, description: "Laid over the plan's. A retry takes none: it has the old run's"}
        priority: {type: [integer, "null"], description: In place of the plan's. A retry takes none}
        snapshot:
          type: [object, "null"]
          description: The folder of a workspace that is a path, as a commit in a git bundle
          properties: {commit: *string, data: {type: string, contentEncoding: base64}}
    Retry:
      <<: *closed
      properties: {<<: *submission, from: {type: string, description: "A step to do again even if it succeeded, with all that comes after it"}}
    Run:
      type: object
      required: [id, name, title, status, labels, error, created, output, usage]
      properties:
        id: *string
        name: *string
        title: {type: string, description: "The plan's, or else its name"}
        status: *runStatus
        labels: {type: object, additionalProperties: *string, description: Those of its root}
        priority: {type: integer, description: That of its root}
        trigger:
          type: object
          description: What started a run of a stored plan
          required: [plan, revision, kind]
          properties:
            plan: *string
            revision: *count
            kind: {enum: [manual, schedule, webhook]}
            time: {type: string, format: date-time, description: A schedule's instant}
            delivery: {type: string, description: The id that a webhook's sender gave}
        error: {type: string, description: Why it failed}
        reason: {type: string, description: Why it is paused or held up}
        cause: {enum: [person, handler, tokens_limit, usd_limit, interrupted, set_aside, disk_full, key], description: "The same, for programs"}
        created: &time {type: string, format: date-time}
        ended: *time
        output: {description: "Null until it has succeeded, and in a listing"}
        output_bytes: {type: integer, description: "The size of an output that is left out, as one past 64 MiB always is. The output route streams it"}
        usage: &Usage {$ref: "#/components/schemas/Usage"}
        limits: {type: object, properties: *limits}
        open_questions: {<<: *count, description: "How many wait for a person, in it and its descendants"}
        retry_of: {type: string, description: The run that this one is a retry of}
        parent: {type: object, required: [run, step, root], properties: {run: *string, step: *string, root: *string}}
        steps: {type: array, description: A row for each step and item in plan order, items: {$ref: "#/components/schemas/Step"}}
    Step:
      type: object
      required: [id, role, status, attempts, error, waiting_for]
      properties:
        id: *string
        role: *string
        status: {enum: [pending, queued, running, waiting, reviewing, succeeded, failed, skipped, blocked, cancelled]}
        attempts: *count
        round: *count
        executor: *string
        error: *string
        waiting_for: {type: string, description: What must happen next}
        wait:
          type: object
          description: The same, for programs. A step that waits for its reviews or a child run has the wait that holds those up
          required: [kind]
          properties:
            kind: {enum: [needs, turn, slot, unserved, attempt, retry, provider, spending, items, child, person, resume, sleep, signal, key, budget]}
            role: {type: string, description: "Set with slot, unserved and provider"}
            name: {type: string, description: "That of the signal, the key or the budget"}
            until: {type: string, format: date-time, description: "The next try, with provider and spending; or the end of a sleep, of a signal's timeout or of a budget's period"}
        doing: {type: string, description: What its handler last said that it is doing}
        started: *time
        ended: *time
        usage: *Usage
        budgets: {type: object, properties: {retries: &Budget {$ref: "#/components/schemas/Budget"}, reworks: *Budget, questions: *Budget}}
        reused: {type: boolean, description: Its result was taken from the run that this one retries}
        commit: *string
        children: {<<: *strings, description: The runs that it has started}
    Budget: {type: object, required: [allowed, spent], properties: {allowed: *count, spent: *count}}
    Usage:
      type: object
      required: [input_tokens, output_tokens, usd]
      properties: {input_tokens: *count, output_tokens: *count, usd: *amount, unpriced: {type: boolean, description: Some tokens had no known price}}
    Question:
      type: object
      required: [id, run, step, kind, text, asked]
      properties:
        id: *string
        run: *string
        step: *string
        review: *string
        kind: {enum: [question, approval]}
        text: *string
        schema: {description: The JSON Schema that an answer must fit}
        candidate: {description: The output that approving would accept}
        criteria: *strings
        asked: *time
        expires: *time
    Log:
      type: object
      required: [step, attempt, text]
      properties:
        step: *string
        review: *string
        attempt: *count
        executor: *string
        text: *string
        seq: {<<: *count, description: That of the event which ended the attempt}
        live: {type: boolean, description: The attempt is still running}
        offset: {<<: *count, description: How many bytes of a live log come before text}
        consult: &consult {type: boolean, description: The attempt is a role's at one of the step's questions}
    Executor:
      type: object
      required: [name, roles, slots, busy]
      properties:
        name: *string
        roles: *strings
        slots: *count
        busy: *count
        sick: {type: string, description: "A fault of its own, for which it takes no task"}
        reserved: {type: boolean, description: "It takes nothing new, for the sake of a task that must run alone"}
    Token:
      type: object
      required: [name]
      properties: {name: *string, scopes: *scopes, roles: *strings, created: *time, secret: {type: string, description: Given only when it is made}}
    StoredPlan:
      type: object
      required: [name, revision, enabled, next, applied]
      properties:
        name: *string
        revision: {<<: *count, description: From 1}
        enabled: {type: boolean, description: Its triggers fire}
        next: {type: [string, "null"], format: date-time, description: When a schedule next fires}
        applied: {<<: *time, description: When this revision was stored}
        by: {type: string, description: The token that stored it}
        source: {type: string, description: The text that this revision was read from}
        inputs: {type: object, description: The schema of each}
        triggers:
          type: array
          items: {type: object, required: [kind, text], properties: {kind: &triggerKind {enum: [schedule, webhook]}, text: *string, next: *time}}
        firings:
          type: array
          description: What its triggers last did, newest first
          items:
            type: object
            required: [kind, time, outcome]
            properties:
              kind: *triggerKind
              time: {<<: *time, description: "A schedule's instant, or when a delivery came"}
              outcome: {enum: [started, skipped, refused]}
              run: *string
              reason: {type: string, description: Why it started no run}
              count: {<<: *count, description: "If above 1, how many in a row came to the same. The time is the last's"}
    Start:
      <<: *closed
      properties:
        inputs: {type: [object, "null"]}
        texts: {type: [object, "null"], additionalProperties: *string, description: "More inputs, as a person would type them. Each is read by its schema"}
        key: {type: string, description: As in a Submission}
        labels: {type: [object, "null"], additionalProperties: *string, description: Laid over the plan's}
        priority: {type: [integer, "null"], description: In place of the plan's}
    PeriodBudget:
      type: object
      required: [name, per, usd, tokens, spent, reserved, resets, waiting]
      properties:
        <<: *budgetTerms
        spent: &spending {type: object, description: Since the period began, required: [usd, tokens], properties: {usd: *amount, tokens: *count}}
        reserved: {<<: *spending, description: For calls that are under way}
        resets: {<<: *time, description: When the next period begins}
        waiting: {<<: *count, description: The tasks whose calls don't fit in what is left}
    Commits:
      type: object
      description: What was changed is the difference between base merged with from, and base merged with to
      required: [run, base, from, to]
      properties:
        run: *string
        url: *string
        ref: *string
        base: *string
        from: &heads {type: [array, "null"], items: {type: object, required: [step, commit], properties: {step: *string, commit: *string}}}
        to: *heads
    Event:
      type: object
      required: [seq, time, run, type, prev]
      properties:
        seq: {type: integer, minimum: 1}
        time: *time
        run: *string
        type: {type: string, description: Pass over a type that you don't know, examples: [run.submitted, step.succeeded, run.sealed]}
        step: *string
        review: *string
        consult: *consult
        attempt: *count
        round: *count
        executor: *string
        actor: *string
        data: {type: object, description: "Details, which depend on the type"}
        prev: {type: string, description: "The hex SHA-256 of the line before, and empty on the first"}
    Rows:
      type: object
      required: [run, pages]
      properties:
        run: *Run
        pages:
          type: array
          description: A page that the caller has comes without its steps
          items: {type: object, required: [tag], properties: {tag: *string, steps: {type: array, items: {$ref: "#/components/schemas/Step"}}}}
    Graph:
      type: object
      required: [description, workspace, steps]
      properties:
        description: *string
        workspace: *boolean
        steps:
          type: array
          items:
            type: object
            required: [id, kind]
            properties:
              id: *string
              kind: {enum: [task, ask, plan, sleep, wait]}
              needs: {type: array, description: Positions in steps, items: *count}
              implied: {type: array, description: "Those of needs that it also reaches through another. None in a plan of over 500 steps or 2,000 needs", items: *count}
              for_each: *boolean
    History:
      type: object
      required: [events, earlier, total]
      properties:
        events: {type: array, description: Oldest first, items: {$ref: "#/components/schemas/Event"}}
        earlier: {type: boolean, description: More events match}
        total: {<<: *count, description: The length of the whole ledger}
    Verification:
      type: object
      required: [fault, events, blobs]
      properties: {fault: {type: string, description: Empty if the ledger is whole and sealed}, events: *count, blobs: *count, public_key: *string}
    Overview:
      type: object
      required: [actor, scopes, ready, executors, open_questions, questions_tag, questions]
      properties:
        actor: {type: string, description: The name of the caller's token}
        scopes: {type: array, items: *string, description: "Those of the caller's token, where admin stands for all"}
        ready: {type: object, description: The tasks that could start now by role, additionalProperties: *count}
        executors: {type: array, items: {$ref: "#/components/schemas/Executor"}}
        open_questions: {<<: *count, description: How many wait for a person in all runs}
        questions_tag: {type: string, description: It changes whenever a question opens or closes}
        questions: {type: array, items: {type: object, required: [id, run], properties: {id: *string, run: *string}}}
    Preview:
      type: object
      required: [name, steps, roles, schemas, inputs]
      properties:
        name: *string
        steps: *count
        roles: *strings
        schemas: {type: object, description: The JSON Schema of each input}
        inputs: {type: object, description: The value of each of texts}
