package mcpserver

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/runs"
)

func (s *server) addReadTools() {
	addConnected(s, tool{
		name: "get_output", required: []string{"run"},
		description: "Read the output of a run, or of one of its steps. A small one is returned whole, as `output`. " +
			"A large one comes as `text`, a page at a time: a string as it is, and anything else as JSON.",
		parameters: runParameter + `,
			"step": {"type": "string", "description": "A step, or an item such as audit[2]. Leave it out for the run's output"},
			"offset": {"type": "integer", "minimum": 0, "description": "The next_offset of the page before"}`,
	}, getOutput)
	addConnected(s, tool{
		name: "get_logs", required: []string{"run", "step"},
		description: "Read the logs of a step's attempts and reviews: a script's standard error, or an agent's transcript. " +
			"Returns the last page, where a failure shows, unless you give an offset.",
		parameters: runParameter + `,
			"step": {"type": "string", "minLength": 1, "description": "A step, or an item such as audit[2]"},
			"offset": {"type": "integer", "minimum": 0, "description": "0 for the start, or the next_offset of the page before"}`,
	}, getLogs)
	addConnected(s, tool{
		name: "list_runs", description: "List the 20 newest runs, without their steps and outputs.",
		parameters: `"before": {"type": "string", "description": "The last run of the page before"},
			"status": {"enum": ["queued", "running", "paused", "succeeded", "failed", "cancelled"]},
			"plan": {"type": "string", "description": "Only the runs of the plan with this whole name"},
			"labels": {"type": "object", "additionalProperties": {"type": "string"}, "description": "Only the runs that have all of these"},
			"search": {"type": "string", "description": "Part of a name or a title, or the start of an id"}`,
	}, listRuns)
	addConnected(s, tool{
		name: "list_executors",
		description: "List the executors, and in `roles` the slots that serve each role. Call it before you write a plan: " +
			"a step whose role is not here waits until an executor serves it.",
	}, listExecutors)
}

type pageArguments struct {
	Run, Step string
	Offset    *int
}

func getOutput(ctx context.Context, c Connection, a pageArguments) (any, error) {
	offset := *cmp.Or(a.Offset, new(int))
	stream, err := c.OpenOutput(ctx, a.Run, a.Step, 0)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	in := bufio.NewReader(stream)
	// Offsets into a string count its text and not its JSON, so that is read whole.
	if first, _ := in.Peek(1); stream.Size > pageBytes && string(first) != `"` {
		return pageOfJSON(ctx, c, a, offset)
	}
	output, err := io.ReadAll(in)
	output = bytes.TrimSpace(output)
	if err != nil || len(output) <= pageBytes && offset == 0 {
		return map[string]any{"output": json.RawMessage(output)}, err
	}
	return pageOf(jsonv.Text(output), offset)
}

// pageOfJSON reads only a page of an output, which may be a list of any size.
func pageOfJSON(ctx context.Context, c Connection, a pageArguments, offset int) (page, error) {
	stream, err := c.OpenOutput(ctx, a.Run, a.Step, offset)
	if err != nil {
		return page{}, err
	}
	defer stream.Close()
	text := make([]byte, min(stream.Size-offset, pageBytes+utf8.UTFMax))
	if _, err := io.ReadFull(stream, text); err != nil {
		return page{}, err
	}
	return pageAt(string(text), offset, stream.Size)
}

// getLogs keeps only the part of the logs that may be its page.
func getLogs(ctx context.Context, c Connection, a pageArguments) (any, error) {
	kept, total := "", 0
	for log, err := range c.ReadLogs(ctx, a.Run, a.Step, 0) {
		if err != nil {
			return nil, err
		}
		title := log.Step
		if log.Review != "" {
			title += ", review " + log.Review
		}
		text := fmt.Sprintf("--- %s, attempt %d\n%s\n", title, log.Attempt, strings.TrimSuffix(log.Text, "\n"))
		if a.Offset == nil {
			kept += text[max(0, len(text)-pageBytes):]
			kept = kept[max(0, len(kept)-pageBytes):]
		} else {
			rest := text[min(max(0, *a.Offset-total), len(text)):]
			kept += rest[:min(len(rest), pageBytes+utf8.UTFMax-len(kept))]
		}
		total += len(text)
	}
	return pageAt(kept, *cmp.Or(a.Offset, new(total-len(kept))), total)
}

func listRuns(ctx context.Context, c Connection, opts client.ListOptions) (any, error) {
	opts.Limit = 20
	runs, err := c.List(ctx, opts)
	for i := range runs {
		shortenLabels(runs[i].Labels)
		runs[i].Error, runs[i].Reason = shortLine(runs[i].Error), shortLine(runs[i].Reason)
	}
	return withServerNote(c.NoServer, map[string]any{"runs": firstPage(runs)}), err
}

func listExecutors(ctx context.Context, c Connection, _ struct{}) (any, error) {
	executors, err := c.Executors(ctx)
	return withServerNote(c.NoServer, map[string]any{"roles": slotsByRole(executors), "executors": firstPage(executors), "total": len(executors)}), err
}

// withServerNote adds to a result that no server is running, if that is so.
func withServerNote(absent bool, result map[string]any) map[string]any {
	if absent {
		result["notes"] = []string{noServer}
	}
	return result
}

func slotsByRole(executors []runs.Executor) map[string]int {
	slots := map[string]int{}
	for _, ex := range executors {
		for _, role := range ex.Roles {
			if ex.Sick == "" {
				slots[role] += ex.Slots
			}
		}
	}
	return slots
}
