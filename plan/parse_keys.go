package plan

import (
	_ "embed" // for the schema
	"maps"
	"slices"

	"example.com/rostrum/internal/base/document"
)

const (
	useDefaults = "it is a step's field: put it on a step, or under defaults"
	useLimits   = "it belongs under limits"
	useLabels   = "use labels, a map such as {team: web}"
	useKey      = "use concurrency, as in concurrency: {key: deploy, limit: 1}"
	usePlan     = "it belongs at the top of the plan, for the whole run"
)

var planKeys = &document.Keys{
	Known: []string{
		"name", "title", "description", "labels", "inputs", "defaults", "limits", "concurrency", "priority", "fail_fast",
		"steps", "output", "workspace",
	},
	Foreign: map[string]string{
		"jobs": "steps", "tasks": "steps", "stages": "steps", "nodes": "steps", "pipeline": "steps",
		"runname": "title", "displayname": "title", "id": "name", "goal": "description", "result": "output",
		"params": "inputs", "parameters": "inputs", "vars": "inputs", "variables": "inputs", "args": "inputs", "arguments": "inputs",
		"env": useDefaults, "retries": useDefaults, "role": useDefaults, "timeout": useLimits, "parallel": useLimits,
		"parallelism": "use parallel under limits", "maxactivesteps": "use parallel under limits",
		"tags": useLabels, "annotations": useLabels, "metadata": useLabels, "additionalmetadata": useLabels,
		"synchronization": useKey, "mutex": useKey, "semaphore": useKey, "lock": useKey, "queue": useKey,
		"maxactiveruns": useKey, "defaultpriority": "priority",
		"roles": "roles are defined in a roles file of their own", "models": "models are defined in the roles file",
	},
}

var childKeys = func() *document.Keys {
	foreign := maps.Clone(planKeys.Foreign)
	foreign["workspace"] = "a child can't set it"
	foreign["allowroles"] = "it belongs on the step, beside plan"
	foreign["input"] = "declare inputs here, and give their values in input on the step, beside plan"
	return &document.Keys{Known: slices.DeleteFunc(slices.Clone(planKeys.Known), func(key string) bool { return key == "workspace" }), Foreign: foreign}
}()

var limitKeys = &document.Keys{
	Known: []string{"parallel", "steps", "timeout", "tokens", "usd"},
	Foreign: map[string]string{
		"concurrency": "parallel", "parallelism": "parallel", "maxparallel": "parallel",
		"maxsteps": "steps", "deadline": "timeout", "time": "timeout",
		"maxtokens": "tokens", "cost": "usd", "maxcost": "usd", "budget": "usd", "dollars": "usd",
	},
}

var stepKeys = &document.Keys{
	Known: []string{
		"id", "needs", "run", "env", "prompt", "ask", "approval", "role", "input", "output", "if", "always",
		"for_each", "parallel", "tolerate", "retries", "backoff", "timeout", "idle_timeout", "on_lost",
		"acceptance", "reviews", "max_reworks", "on_rejected", "questions", "milestone", "plan", "allow_roles",
		"sleep", "wait", "concurrency",
	},
	Foreign: map[string]string{
		"name": "id", "key": "id", "taskid": "id",
		"dependson": "needs", "depends": "needs", "dependencies": "needs", "deps": "needs", "after": "needs",
		"runafter": "needs", "requires": "needs", "parents": "needs", "upstream": "needs",
		"command": "run", "commands": "run", "cmd": "run", "cmds": "run", "script": "run", "shell": "run",
		"sh": "run", "bash": "run", "exec": "run", "environment": "env", "variables": "env", "vars": "env",
		"instructions": "prompt", "task": "prompt", "question": "ask", "approve": "approval",
		"agent": "role", "runson": "role", "uses": "role", "worker": "role", "executor": "role", "queue": "role",
		"with": "input", "args": "input", "params": "input", "parameters": "input", "inputs": "input",
		"schema": "output", "outputschema": "output", "outputs": "output",
		"when": "if", "condition": "if", "onlyif": "if", "finally": "always",
		"foreach": "for_each", "loop": "for_each", "matrix": "for_each", "map": "for_each", "items": "for_each",
		"withitems": "for_each", "withparam": "for_each", "each": "for_each",
		"parallelism": "parallel", "maxparallel": "parallel",
		"delay": "sleep", "sleepfor": "sleep", "sleepuntil": "sleep", "waituntil": "sleep", "timer": "sleep",
		"signal": "wait", "event": "wait", "waitfor": "wait", "waitforevent": "wait", "waitforsignal": "wait",
		"suspend":         "use sleep for a length of time, wait for a signal, or ask for a person",
		"synchronization": useKey, "mutex": useKey, "semaphore": useKey, "lock": useKey, "resourcegroup": useKey,
		"priority": usePlan, "labels": usePlan,
		"retry": "retries", "maxretries": "retries", "attempts": "retries", "maxattempts": "retries",
		"retrypolicy": "retries", "retrystrategy": "retries", "retrydelay": "backoff",
		"timeoutminutes": "timeout", "timeoutseconds": "timeout", "deadline": "timeout",
		"acceptancecriteria": "acceptance", "criteria": "acceptance", "reviewers": "reviews", "reworks": "max_reworks",
		"subplan": "plan", "workflow": "plan", "child": "plan", "roles": "allow_roles", "allowedroles": "allow_roles",
		"continueonerror": "give the steps that should run anyway always: true",
		"description":     "a step has none: use prompt for an agent's work, or a # comment",
	},
}

var concurrencyKeys = &document.Keys{
	Known: []string{"key", "limit", "cancel"},
	Foreign: map[string]string{
		"group": "key", "name": "key", "expression": "key", "mutex": "key", "semaphore": "key",
		"max": "limit", "maxruns": "limit", "maxconcurrency": "limit", "maxactiveruns": "limit",
		"cancelinprogress": "cancel", "limitstrategy": cancelOrQueue, "strategy": cancelOrQueue, "policy": cancelOrQueue, "queue": cancelOrQueue,
	},
}

const cancelOrQueue = "runs queue for a key, unless cancel: true has a new one cancel the older"

var reviewKeys = &document.Keys{
	Known: []string{"id", "role", "run", "env", "prompt", "ask", "checklist", "needs", "retries", "timeout"},
	Foreign: map[string]string{
		"name": "id", "dependson": "needs", "dependencies": "needs", "after": "needs", "command": "run", "cmd": "run",
		"script": "run", "agent": "role", "reviewer": "role", "retry": "retries", "question": "ask",
		"criteria": "checklist", "checks": "checklist", "acceptance": "checklist",
		"approval": "an ask review always waits for approve or reject, so leave it out",
	},
}

var backoffKeys = &document.Keys{
	Known: []string{"initial", "max"},
	Foreign: map[string]string{
		"min": "initial", "base": "initial", "delay": "initial", "initialinterval": "initial", "duration": "initial",
		"cap": "max", "maximum": "max", "maxdelay": "max", "maxinterval": "max", "maxduration": "max",
	},
}

var questionKeys = &document.Keys{
	Known:   []string{"max", "timeout", "role"},
	Foreign: map[string]string{"limit": "max", "maximum": "max", "expires": "timeout"},
}

var workspaceKeys = &document.Keys{
	Known:   []string{"path", "url", "ref"},
	Foreign: map[string]string{"dir": "path", "folder": "path", "repo": "url", "repository": "url", "branch": "ref", "tag": "ref"},
}

//go:embed plan.schema.json
var jsonSchema string

// JSONSchema describes the plan format for editors, in draft 7, which most
// of them read. It has the keys and their types; only Parse checks
// references, cycles and expressions.
func JSONSchema() []byte { return []byte(jsonSchema) }
