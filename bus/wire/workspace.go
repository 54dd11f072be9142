package wire

// Bundle is a commit, with the objects that the run's other commits lack. Only
// executors and clients open one: the orchestrator just keeps it.
type Bundle struct {
	Commit string `json:"commit"`
	Data   []byte `json:"data"`
}

// Files is where an attempt has got to in its workspace.
type Files struct {
	// Commit has been stored, or was given to the attempt.
	Commit string `json:"commit,omitempty"`
	// Since is as in Workspace.
	Since string `json:"since,omitempty"`
}
