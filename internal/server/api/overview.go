package api

// overview is small enough to ask for every second: who is asking, the fleet,
// the backlog by role, and the ids of the open questions.
func (a *api) overview(r request) error {
	ready, err := r.svc.Ready()
	if err != nil {
		return err
	}
	executors, err := r.svc.Executors()
	if err != nil {
		return err
	}
	open, err := r.svc.Questions(r.Context(), "")
	if err != nil {
		return err
	}
	questions := make([]map[string]string, len(open))
	for i, q := range open {
		questions[i] = map[string]string{"id": q.ID, "run": q.Run}
	}
	return r.respond(map[string]any{"actor": r.actor, "ready": ready, "executors": executors, "questions": questions}, nil)
}

func (a *api) executors(r request) error { return r.respond(r.svc.Executors()) }
