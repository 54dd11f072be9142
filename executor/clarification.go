package executor

import (
	"example.com/rostrum/bus/wire"
)

// Ask returns an error that ends the attempt and puts a question to a
// person. No slot is held meanwhile. After the answer the handler starts
// again, perhaps on another executor, and finds it in the task's Answers.
//
// If the plan names a questions.role, that role is asked first. Its handler gets a task
// with Consult set and the question as Prompt, and returns the answer or passes it on with Ask.
func Ask(question string) error { return questionError{text: question} }

// AskApproval is Ask for something that only a person may approve or reject. The
// answer is true or false. Approvals don't count against questions.max.
func AskApproval(text string) error { return questionError{text: text, approval: true} }

type questionError struct {
	text     string
	approval bool
}

func (q questionError) Error() string { return "question: " + q.text }

func (q questionError) Describe(r *wire.Report) {
	r.Outcome, r.Question, r.Approval = wire.Asked, q.text, q.approval
}
