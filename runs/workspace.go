package runs

// Bundle is a git bundle of a commit, with the objects that the run's other commits
// lack. Only executors and clients open one: the orchestrator just keeps it.
type Bundle struct {
	Commit string `json:"commit"`
	Data   []byte `json:"data"`
}

// Commits are those of a run that has a workspace. What was changed is the
// difference between Base merged with From, and Base merged with To.
type Commits struct {
	Run string `json:"run"`
	URL string `json:"url,omitempty"`
	Ref string `json:"ref,omitempty"`
	// Base is empty while no attempt has cloned the URL.
	Base string `json:"base"`
	From []Head `json:"from"`
	To   []Head `json:"to"`
}

// Head is the commit of a step.
type Head struct {
	Step   string `json:"step"`
	Commit string `json:"commit"`
}
