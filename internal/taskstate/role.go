package taskstate

// Role is how a role's tasks are served. An executor.RoleOption changes it.
type Role struct {
	// Slots, if positive, caps how many of the executor's slots the role may fill.
	Slots int
	// Scripts lets the role take run steps. Without it, such a step fails and the handler is not called.
	Scripts bool
	// Clones and Secrets are as given to the options of those names.
	Clones, Secrets []string
}
