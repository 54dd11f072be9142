package backlog

import (
	"fmt"
	"slices"
	"strings"
)

const (
	codingInstructions = "Do this task in the working directory, following the project's conventions. The tasks that it\n" +
		"depends on are finished, and others are being done elsewhere, so change only what this one needs.\n" +
		"End with a short summary of what you changed and how you checked it."
	testInstructions = "Your work is accepted only if this command then passes. Don't weaken a test to make it pass."

	reviewPrompt = "Review the work done for this task. Read the changed files, if there are any: don't rely on the\n" +
		"author's summary. Reject it if part of the task is missing or wrong, if new behaviour is untested,\n" +
		"if a test was weakened, or if it changes what the task didn't ask for. Taste is no reason to reject."
	passPrompt = "Check the work against each entry of the checklist, and reject it if any is not met."

	criteriaPrompt = "Every other step of the plan is finished. Check the result against each acceptance criterion, and\n" +
		"mend what falls short if you can. Report on each one: whether it is met, and your evidence."
	criteriaReviewPrompt = "Approve only if every acceptance criterion is met. A report that one is not met is a reason to\n" +
		"reject, however accurate it is."
)

// compose finishes b's tasks, and returns the reviews that they all share.
func compose(b *backlog, opts Options) []review {
	shared := sharedReviews(b.passes, opts)
	for _, t := range b.tasks {
		var instructions []string
		if b.coding || opts.Workspace != "" {
			instructions = append(instructions, codingInstructions)
		}
		if opts.Test != "" {
			instructions = append(instructions, testInstructions, "    "+strings.ReplaceAll(trim(opts.Test), "\n", "\n    "))
		}
		t.prompt = paragraphs(t.prompt, section("How to work", paragraphs(instructions...)))
	}
	if len(b.criteria) > 0 {
		b.tasks = append(b.tasks, criteriaStep(b, shared, opts))
	}
	return shared
}

// sharedReviews puts the test first, so that no model is paid to review work that fails it.
func sharedReviews(passes []review, opts Options) []review {
	var all []review
	var ids, test []string
	for _, pass := range passes {
		ids = append(ids, pass.id)
	}
	if opts.Test != "" {
		test = []string{freeID("test", ids)}
		all = append(all, review{id: test[0], run: opts.Test})
	}
	for _, pass := range passes {
		all = append(all, review{id: pass.id, role: opts.Role, prompt: passPrompt, checklist: pass.checklist, needs: test})
	}
	if opts.Review != "" {
		all = append(all, review{id: freeID("review", ids), role: opts.Review, prompt: reviewPrompt, needs: test})
	}
	return all
}

// criteriaStep is the step for the criteria of the whole backlog. A step succeeds
// whatever its report says, so only a review can make the run fail for them.
func criteriaStep(b *backlog, shared []review, opts Options) *task {
	last := &task{prompt: criteriaPrompt, acceptance: b.criteria, retries: agentXRetries, reviews: slices.Clone(shared)}
	for _, t := range b.tasks {
		last.needs = append(last.needs, t.id)
	}
	last.id = freeID("success-criteria", last.needs)
	if !slices.ContainsFunc(shared, func(r review) bool { return r.run == "" }) {
		check := review{id: "criteria", role: opts.Role}
		for _, test := range shared {
			check.needs = append(check.needs, test.id)
		}
		last.reviews = append(last.reviews, check)
	}
	for i := range last.reviews {
		if r := &last.reviews[i]; r.run == "" {
			r.prompt = paragraphs(r.prompt, criteriaReviewPrompt)
		}
	}
	return last
}

// freeID returns id, with a number after it if it is taken.
func freeID(id string, taken []string) string {
	free := id
	for n := 2; slices.Contains(taken, free); n++ {
		free = fmt.Sprintf("%s-%d", id, n)
	}
	return free
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" }), "\n\n")
}

func section(heading, text string) string {
	if text == "" {
		return ""
	}
	return "## " + heading + "\n\n" + text
}
