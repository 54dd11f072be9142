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
	useSchedule = `write a schedule as in on: {schedule: {cron: "0 3 * * *"}}`
	useWebhook  = "GitHub's events and others come to on.webhook, whose if chooses among them, as in ${{ event.headers['x-github-event'] == 'push' }}"
	usePlan     = "it belongs at the top of the plan, for the whole run"
)

var planKeys = &document.Keys{
	Known: []string{
		"name", "title", "description", "labels", "inputs", "on", "defaults", "limits", "concurrency", "priority", "fail_fast",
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
		"true":    `a YAML 1.1 writer turns the key on into true; write it in quotes, as "on"`,
		"trigger": "on", "triggers": "on", "onevents": useWebhook, "webhook": "it belongs under on",
		"schedule": useSchedule, "schedules": useSchedule, "cron": useSchedule, "oncrons": useSchedule, "every": useSchedule,
		"timezone": "use zone, in a schedule under on", "concurrencypolicy": "use overlap, in a schedule under on, or concurrency",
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

var triggerKeys = &document.Keys{
	Known: []string{"schedule", "webhook"},
	Foreign: map[string]string{
		"cron": useSchedule, "crons": useSchedule, "every": useSchedule, "interval": useSchedule, "hook": "webhook", "http": "webhook",
		"push": useWebhook, "pullrequest": useWebhook, "pullrequesttarget": useWebhook, "issues": useWebhook, "issuecomment": useWebhook,
		"release": useWebhook, "repositorydispatch": useWebhook, "workflowrun": useWebhook, "event": useWebhook, "events": useWebhook,
		"workflowdispatch": byHand, "manual": byHand, "workflowcall": "any plan can be a step's child, so leave it out",
	},
}

const byHand = "any stored plan can be started with `orchestrator plan start`, so leave it out"

var scheduleKeys = &document.Keys{
	Known: []string{"cron", "every", "zone", "inputs", "overlap", "catch_up"},
	Foreign: map[string]string{
		"expression": "cron", "schedule": "cron", "crontab": "cron", "interval": "every", "period": "every", "rate": "every",
		"timezone": "zone", "tz": "zone", "crontz": "zone", "location": "zone",
		"input": "inputs", "with": "inputs", "params": "inputs", "parameters": "inputs", "args": "inputs", "arguments": "inputs",
		"concurrencypolicy": "overlap", "overlappolicy": "overlap", "concurrency": "overlap",
		"catchup": "catch_up", "catchupwindow": "catch_up", "backfill": "catch_up", "startingdeadlineseconds": "catch_up",
		"suspend": useDisable, "paused": useDisable, "enabled": useDisable,
	},
}

const useDisable = "stop a plan's triggers with `orchestrator plan disable`"

var webhookKeys = &document.Keys{
	Known: []string{"verify", "secret_env", "if", "inputs"},
	Foreign: map[string]string{
		"auth": "verify", "type": "verify", "provider": "verify", "signature": "verify",
		"secret": useSecretEnv, "token": useSecretEnv, "key": useSecretEnv,
		"when": "if", "filter": "if", "condition": "if", "events": "if", "types": "if", "branches": "if",
		"input": "inputs", "with": "inputs", "params": "inputs", "parameters": "inputs",
		"path": hookPath, "url": hookPath, "endpoint": hookPath,
	},
}

const (
	useSecretEnv = "a plan holds no secret; put it in a variable of the server's, and name that in secret_env"
	hookPath     = "the route is always /hooks/ and the plan's name"
)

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

// misspells reports whether a map has an unknown key. That has a fault already, which accounts for a key that is missing.
func misspells(n *document.Node, keys *document.Keys) bool {
	for key := range n.Pairs() {
		if !slices.Contains(keys.Known, key.Text) {
			return true
		}
	}
	return false
}

//go:embed plan.schema.json
var jsonSchema string

// JSONSchema describes the plan format for editors, in draft 7, which most
// of them read. It has the keys and their types; only Parse checks
// references, cycles and expressions.
func JSONSchema() []byte { return []byte(jsonSchema) }
