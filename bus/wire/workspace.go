package wire

// Files is where an attempt has got to in its workspace.
type Files struct {
	// Commit has been stored, or was given to the attempt.
	Commit string `json:"commit,omitempty"`
	// Since is as in Workspace.
	Since string `json:"since,omitempty"`
}
