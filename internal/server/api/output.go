package api

import (
	"bufio"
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
	r.w.Header().Set("Content-Type", "application/json")
	r.w.Header().Set(runs.OutputBytesHeader, strconv.Itoa(output.Len()))
	body := &begun{ResponseWriter: r.w}
	out := bufio.NewWriterSize(body, 32<<10)
	if err := r.svc.WriteOutput(r.Context(), out, output, int(offset)); err != nil {
		if body.sent {
			panic(http.ErrAbortHandler) // the only way left to say that the body is not whole
		}
		return err
	}
	_ = out.WriteByte('\n')
	_ = out.Flush() // the client has gone
	return nil
}

// begun notes the first byte of a response, until which that can be an error.
type begun struct {
	http.ResponseWriter
	sent bool
}

func (b *begun) Write(p []byte) (int, error) {
	b.sent = true
	return b.ResponseWriter.Write(p)
}
