package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/textenc"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/runs"
)

// maxBody has room for the largest plan or value, and for the escapes that it
// gains inside a JSON string.
const maxBody = jsonv.MaxBytes * 3 / 2

func problem(status int, format string, args ...any) *runs.Problem {
	return &runs.Problem{Status: status, Title: http.StatusText(status), Detail: fmt.Sprintf(format, args...)}
}

// setPrivateHeaders keeps an answer out of caches, and a browser from taking it for a page.
func setPrivateHeaders(w http.ResponseWriter) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

func problemOf(err error) *runs.Problem {
	if p, ok := errors.AsType[*runs.Problem](err); ok {
		return p
	}
	return problem(statusOf(err), "%v", err)
}

func writeProblem(w http.ResponseWriter, err error) {
	p := problemOf(err)
	setPrivateHeaders(w)
	w.Header().Set("Content-Type", "application/problem+json")
	body := append(jsonv.Must(p), '\n')
	w.Header().Set("Content-Length", strconv.Itoa(len(body))) // so that it is whole as soon as it is flushed
	w.WriteHeader(p.Status)
	_, _ = w.Write(body)
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, engine.ErrUnknown):
		return http.StatusNotFound
	case errors.Is(err, engine.ErrConflict):
		return http.StatusConflict
	case errors.Is(err, engine.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, service.ErrFull):
		return http.StatusInsufficientStorage
	// Unless the caller has gone, what cancels work is a shutdown or the end of the owner's term.
	case errors.Is(err, service.ErrUnavailable), errors.Is(err, natsbus.ErrUnreachable), errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// cutShort reports whether err is an outage or a cancellation, and no fault of what was being read.
func cutShort(err error) bool { return statusOf(err) == http.StatusServiceUnavailable }

// respond answers with v, unless there is an error.
func (r request) respond(v any, err error) error {
	if err != nil {
		return err
	}
	return r.respondWith(http.StatusOK, v)
}

func (r request) respondWith(status int, v any) error {
	if run, ok := v.(runs.Run); ok && !r.mayRead {
		v = runs.Run{ID: run.ID, Status: run.Status, Labels: map[string]string{}, Created: run.Created, Ended: run.Ended}
	}
	body, err := jsonv.Marshal(v)
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "application/json")
	r.w.WriteHeader(status)
	_, _ = r.w.Write(append(body, '\n'))
	return nil
}

// decode reads a JSON body into v. No body at all is an empty object.
func (r request) decode(v any) error {
	tooLarge := problem(http.StatusRequestEntityTooLarge, "the request is too large: the limit for a plan or a value is 64 MiB")
	if r.ContentLength > maxBody {
		return tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, maxBody))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge
	}
	if err == nil {
		body, err = textenc.Decode(body)
	}
	if err == nil && len(bytes.TrimSpace(body)) > 0 {
		dec := json.NewDecoder(bytes.NewReader(body))
		dec.DisallowUnknownFields()
		// Not dec.More, which takes a stray } or ] for the end.
		err = dec.Decode(v)
		if err == nil && len(bytes.TrimSpace(body[dec.InputOffset():])) > 0 {
			err = errors.New("there is more after the first value")
		}
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s can't be a JSON %s", cmp.Or(wrong.Field, "it"), wrong.Value)
	}
	if err != nil && strings.HasSuffix(err.Error(), "exceeded max depth") {
		return problem(http.StatusBadRequest, "the body has values nested deeper than the limit of %d", jsonv.MaxDepth)
	}
	if err != nil && strings.HasSuffix(err.Error(), `unknown field "steps"`) {
		err = errors.New(`a plan goes under "plan", as in {"plan": {"steps": []}}`)
	}
	if err != nil {
		return problem(http.StatusBadRequest, "the body is not the JSON object that this route takes: %.300s", err.Error())
	}
	return nil
}

// query parses a parameter, or returns fallback if it is absent.
func query[T any](r request, name string, fallback T, want string, parse func(string) (T, error)) (T, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	v, err := parse(text)
	if err != nil {
		return v, problem(http.StatusBadRequest, "%s must be %s, not %.80q", name, want, text)
	}
	return v, nil
}

func (r request) wantsSteps() (bool, error) {
	return query(r, "steps", true, "true or false", strconv.ParseBool)
}

func (r request) wait() (time.Duration, error) {
	return query(r, "wait", 0, "a duration with a unit, such as 30s", time.ParseDuration)
}

func parseSeq(text string) (uint64, error) { return strconv.ParseUint(text, 10, 64) }

func parseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	return int(n), err
}

// limit is the most elements of a list that are asked for. With none, the list is whole.
func (r request) limit() (int, error) {
	return query(r, "limit", math.MaxInt, "a number from 0", parseCount)
}
