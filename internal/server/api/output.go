package api

import (
	"net/http"
	"strconv"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/runs"
)

// output streams the output of a run or a step, which may be far larger than memory.
func (a *api) output(r request, run string) error {
	output, err := service.ReadStep(r.Context(), r.svc, run, r.URL.Query().Get("step"), (*engine.Run).Output)
	if err != nil {
		return err
	}
	offset, err := query(r, "offset", 0, "a number of bytes", func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 62) })
	if err != nil {
		return err
	}
	if int(offset) > output.Len() {
		return problem(http.StatusBadRequest, "offset %d is past the end: there are %d bytes", offset, output.Len())
	}
	r.w.Header().Set(runs.OutputBytesHeader, strconv.Itoa(output.Len()))
	return r.streamJSON(func(b *body) error { return r.svc.WriteOutput(r.Context(), b, output, int(offset)) })
}

func (a *api) candidate(r request, run string) error {
	output, err := service.ReadStep(r.Context(), r.svc, run, r.URL.Query().Get("step"), (*engine.Run).Candidate)
	if err != nil {
		return err
	}
	return r.streamJSON(func(b *body) error { return r.svc.WriteOutput(r.Context(), b, output, 0) })
}
