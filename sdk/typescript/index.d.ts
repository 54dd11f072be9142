/* Users' JSON values are `any`, as JSON.parse gives them. */

/**
 * Runs `handler` for each task, side by side, and exits when the executor is done with this worker.
 * What the handler returns is the output, in which `undefined` is null.
 */
export function serve<Input = any>(handler: (task: Task<Input>) => unknown): void;

/** One attempt at a step. Its methods may be taken off it, as in `({ ask }) => ask("Which?")`. */
export interface Task<Input = any> {
  readonly run: string;
  readonly step: string;
  readonly role: string;
  /** Counts every start, from 1. */
  readonly attempt: number;
  /** Counts the rounds of review, from 1. */
  readonly round: number;
  /** For idempotency: the same through retries, losses and waits, and new for a rework and for each review. */
  readonly key: string;
  /** The plan's description. */
  readonly goal: string;
  readonly prompt: string;
  readonly input: Input;
  readonly item: any;
  /** Outputs, by step id. */
  readonly needs: Record<string, any>;
  readonly acceptance: string[];
  /** The JSON Schema that the output must fit, or null. */
  readonly schema: any;
  /** On a rework, the output that was rejected. `feedback` says why. */
  readonly previous: any;
  readonly feedback: Feedback[];
  readonly answers: Answer[];
  readonly delegations: Result[][];
  /** Set when `prompt` is another step's question, and the output is to answer it. */
  readonly consult: Consult | null;
  /** Set when the task is to judge an output, and to return a verdict. */
  readonly review: Review | null;
  /** The attempt's folder. It is not the working directory, which tasks share. */
  readonly dir: string;
  /** Aborted by a cancel, a timeout, a wait or a failure. Pass it to whatever takes long. */
  readonly signal: AbortSignal;
  /** As in `new OpenAI(task.openai)`. It throws unless the role lists such a model. */
  readonly openai: ModelAccess;
  /** As in `new Anthropic(task.anthropic)`. It throws unless the role lists such a model. */
  readonly anthropic: ModelAccess;

  /**
   * Runs a function, and saves its result. It returns that as JSON gives it back, even the first time.
   *
   * After a loss, a drain, a pause or a wait, the nth call of a name gets the nth result, and `fn` doesn't run. A retry
   * or a rework runs it again, and so may a crash just after it, so give `key` to what must not act twice.
   */
  readonly once: <Args extends unknown[], T>(name: string, fn: (...args: Args) => T, ...args: Args) => Promise<Saved<Awaited<T>>>;
  /** Returns a person's answer. Until there is one it rejects with `Waiting`, and the handler later starts from its top. */
  readonly ask: (text: string) => Promise<any>;
  /** Returns whether a person approves. It waits as `ask` does. */
  readonly approve: (text: string) => Promise<boolean>;
  /** Gives work to other roles, and returns their results in the same order. It waits as `ask` does. */
  readonly delegate: (tasks: readonly Subtask[]) => Promise<Result[]>;
  /** Adds a line to the task's log, as `console.log` does. */
  readonly log: (text: unknown) => void;
  /** Says what the handler is doing now. */
  readonly status: (text: string) => void;
}

/** A value after its trip through JSON, where a Date becomes a string, and nothing becomes null. */
export type Saved<T> = 0 extends 1 & T ? any : T extends void ? null : Parsed<T>;
type Parsed<T> = 0 extends 1 & T ? any : T extends { toJSON(): infer J } ? J : T extends object ? { [K in keyof T]: Parsed<T[K]> } : T;

/** Options for a model SDK's client. The key works until the attempt ends. */
export interface ModelAccess {
  baseURL: string;
  apiKey: string;
}

/** One review's rejection. */
export interface Feedback {
  review: string;
  findings: Finding[];
}

export interface Finding {
  text: string;
  fix?: string;
  severity?: "blocker" | "warning";
}

/** What a handler returns for a task that has a `review`. */
export interface Verdict {
  approved: boolean;
  findings?: Finding[];
}

/** A reply to an earlier attempt. */
export interface Answer {
  question: string;
  answer: any;
  approval?: boolean;
  /** What came with an approval or a rejection. */
  note?: string;
}

/** What a reviewer judges: `candidate` is the step's output, and `brief` its prompt. */
export interface Review {
  id: string;
  checklist: string[];
  brief: string;
  candidate: any;
}

export interface Consult {
  /** The prompt of the step that asks. */
  brief: string;
}

/** Work for another role. */
export interface Subtask {
  role: string;
  prompt?: string;
  input?: unknown;
}

/** A subtask's `output`, or else the `error` that says why it has none. */
export interface Result {
  output?: any;
  error?: string;
}

/** Fails the step at once, whatever retries it has left. */
export class Permanent extends Error {
  constructor(message?: string, options?: { cause?: unknown });
}

/** Fails the attempt, and replaces the step's backoff this once. It still spends a retry. */
export class RetryAfter extends Error {
  constructor(message: string, seconds: number, options?: { cause?: unknown });
  readonly seconds: number;
}

/** Leaves the handler, which starts from its top when the task can go on. The task waits even if this is caught. */
export class Waiting extends Error {
  constructor();
}

export interface ClientOptions {
  /** Default: `ROSTRUM_SERVER`, or else http://127.0.0.1:7420. */
  server?: string;
  /** Default: `ROSTRUM_TOKEN`. */
  token?: string;
  /** A file of the certificate authorities to trust. Default: `ROSTRUM_CA`, or else Node's. */
  ca?: string;
  /** Permits http beyond loopback. Default: `ROSTRUM_ALLOW_CLEARTEXT`. */
  allowCleartext?: boolean;
  /** For how many seconds reads, and requests with a key, are sent again while the server is away. Default 30. */
  retryFor?: number;
}

export interface SubmitOptions {
  key?: string;
  /** Laid over the plan's. */
  labels?: Record<string, string>;
  /** Replaces the plan's. */
  priority?: number;
}

export interface RunFilters {
  labels?: Record<string, string>;
  /** A plan's whole name. */
  plan?: string;
  status?: Run["status"];
  /** Part of a name or a title, or the start of an id. */
  search?: string;
  /** The last id of the page before. */
  before?: string;
  /** From 1 to 1000. Default 50. */
  limit?: number;
}

/** Calls one orchestrator. A failure is a `ClientError`. */
export class Client {
  constructor(options?: ClientOptions);
  /** Starts a run of a plan, given as an object or as YAML text. The same key, plan and inputs return the same run. */
  submit(plan: object | string, inputs?: Record<string, unknown>, options?: SubmitOptions): Promise<Run>;
  /** Is `submit` for the stored plan of that name. */
  start(name: string, inputs?: Record<string, unknown>, options?: SubmitOptions): Promise<Run>;
  /** Returns the newest runs that pass every filter, without steps and outputs. */
  runs(filters?: RunFilters): Promise<Omit<Run, "steps">[]>;
  /** Returns the stored plans in order of name, without their sources and triggers. */
  plans(): Promise<StoredPlan[]>;
  /** Returns a stored plan with its source, its triggers and what those last did. */
  plan(name: string): Promise<StoredPlan>;
  /** Returns the budgets, with what each has spent in its current period. */
  budgets(): Promise<Budget[]>;
  /** Returns a run as it is now. */
  get(run: string): Promise<Run>;
  /**
   * Returns a run once it has ended, or rejects with the signal's reason. A run that failed is no error: look at its status.
   * A pause doesn't end the wait. Nor does an outage, of any length, once the server has answered.
   */
  wait(run: string, options?: { signal?: AbortSignal }): Promise<Run>;
  /** Returns the output of a run, or of one of its steps or items. */
  output(run: string, step?: string): Promise<any>;
  /** Returns the open questions of a run and its descendants, or of all runs, oldest first. */
  questions(run?: string): Promise<Question[]>;
  answer(question: string, value: unknown): Promise<Run>;
  approve(question: string, note?: string): Promise<Run>;
  /** For a review, the note is the finding. */
  reject(question: string, note?: string): Promise<Run>;
  /** Carries on a run that is paused. A limit that is given replaces the run's, and counts from its start. */
  resume(run: string, limits?: Limits): Promise<Run>;
  cancel(run: string): Promise<Run>;
  /** Sends a run a signal, which is kept until a step takes it. A repeat with the same key counts once. */
  signal(run: string, name: string, value?: unknown, options?: { key?: string }): Promise<void>;
}

/** A refusal by the server, with its HTTP `status`; or, with status 0, the lack of an answer. */
export class ClientError extends Error {
  constructor(status: number, detail: string, options?: { faults?: Fault[]; cause?: unknown });
  readonly status: number;
  readonly detail: string;
  readonly faults: Fault[];
}

/** Something wrong at one place in a plan. */
export interface Fault {
  line: number;
  column: number;
  message: string;
}

export interface Run {
  id: string;
  name: string;
  title: string;
  labels: Record<string, string>;
  status: "queued" | "running" | "paused" | "succeeded" | "failed" | "cancelled";
  error: string;
  created: string;
  output: any;
  usage: Usage;
  steps: Step[];
  reason?: string;
  cause?: string;
  ended?: string;
  output_bytes?: number;
  limits?: Limits;
  open_questions?: number;
  priority?: number;
  trigger?: { plan: string; revision: number; kind: string; time?: string; delivery?: string };
}

export interface StoredPlan {
  name: string;
  revision: number;
  enabled: boolean;
  next: string | null;
  applied: string;
  source?: string;
  inputs?: Record<string, any>;
  triggers?: { kind: string; text: string; next?: string }[];
  firings?: { kind: string; time: string; outcome: string; run?: string; reason?: string; count?: number }[];
}

/** A cap of 0 is none. */
export interface Budget {
  name: string;
  per: "day" | "week" | "month";
  usd: number;
  tokens: number;
  spent: Required<Limits>;
  reserved: Required<Limits>;
  resets: string;
  waiting: number;
  zone?: string;
  labels?: Record<string, string>;
}

export interface Step {
  id: string;
  role: string;
  status: string;
  attempts: number;
  error: string;
  waiting_for: string;
  round?: number;
  wait?: { kind: string; role?: string; name?: string; until?: string };
  doing?: string;
  usage?: Usage;
  children?: string[];
}

export interface Usage {
  input_tokens: number;
  output_tokens: number;
  usd: number;
  unpriced?: boolean;
}

export interface Limits {
  tokens?: number;
  usd?: number;
}

export interface Question {
  id: string;
  run: string;
  step: string;
  kind: string;
  text: string;
  asked: string;
  schema?: any;
  candidate?: any;
  criteria?: string[];
}

// Without this, a declaration file exports its private types too.
export {};
