package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/hook"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// hookPath begins the one route that changes anything and needs no token.
const hookPath = "/hooks/"

// delivery is one whose signature is right. It travels in its request's context.
type delivery struct {
	core.Delivery
	plan string
	hook ledger.Webhook
}

type deliveryKey struct{}

// receive verifies a delivery, and only then passes it on, so a bad one reaches neither the core nor the bus.
func (f *Front) receive(w http.ResponseWriter, r *http.Request, pass func(*http.Request) error) error {
	conn := http.NewResponseController(w)
	u := f.intake.begin(f.api.closing, func() { _ = conn.SetReadDeadline(time.Now()) })
	defer u.end()
	d, body, err := f.verify(u, w, r)
	if err != nil {
		p := refusalOf(err)
		f.replica.CountDelivery(p.Status)
		// Otherwise net/http would wait for the body before it answered, and then keep the connection.
		w.Header().Set("Connection", "close")
		u.refuse(r.Body, func() { writeProblem(w, p); _ = conn.Flush() })
		return nil
	}
	r = r.Clone(context.WithValue(r.Context(), deliveryKey{}, d))
	r.Header.Del("Expect")
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	if d.ID != "" || d.Body != "" { // a repeat would be known for one
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
	if err = pass(r); err != nil {
		f.replica.CountDelivery(problemOf(err).Status)
	}
	return err
}

var errDeliveryTooLarge = problem(http.StatusRequestEntityTooLarge, "the delivery is larger than the limit of %d MiB", hook.MaxBody>>20)

// verify does the cheapest checks first, and reads the body last.
func (f *Front) verify(u *upload, w http.ResponseWriter, r *http.Request) (d *delivery, body []byte, err error) {
	if r.Method != http.MethodPost {
		return nil, nil, request{Request: r, w: w}.wrongMethod(http.MethodPost)
	}
	d = &delivery{plan: strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, hookPath), "/")}
	wait, cancel := awake.WithTimeout(u.ctx, ownerWait)
	defer cancel()
	if d.hook, err = f.replica.Hook(wait, d.plan); err != nil {
		return nil, nil, err
	}
	if r.ContentLength > hook.MaxBody {
		return nil, nil, errDeliveryTooLarge
	}
	verifier, err := hook.NewVerifier(d.hook.Verify, d.hook.SecretEnv)
	if err != nil {
		f.replica.WarnOfHook(d.plan, err)
		return nil, nil, problem(http.StatusUnauthorized, "the delivery can't be verified; the server's log says why")
	}
	check, err := verifier.Begin(time.Now(), r.Header)
	if err != nil {
		return nil, nil, problem(http.StatusUnauthorized, "%v", err)
	}
	if body, err = u.read(http.MaxBytesReader(nil, r.Body, hook.MaxBody), check); err != nil {
		return nil, nil, err
	}
	d.Delivery = check.Delivery(body)
	return d, body, nil
}

func refusalOf(err error) *runs.Problem {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return errDeliveryTooLarge
	}
	if errors.Is(err, errDropped) {
		return problem(http.StatusServiceUnavailable, "%v", err)
	}
	if p := problemOf(err); p.Status != http.StatusInternalServerError {
		return p
	}
	return problem(http.StatusBadRequest, "the body did not arrive whole: send it again")
}

// deliver answers on the owner.
func (f *Front) deliver(r request, d *delivery) error {
	got, err := r.svc.Deliver(d.plan, d.hook, d.Delivery)
	status := http.StatusAccepted
	switch {
	case errors.Is(err, service.ErrHookChanged):
		return problem(http.StatusUnauthorized, "%v", err)
	case errors.Is(err, engine.ErrUnknown):
		return service.ErrNoHook
	case err != nil:
		return err
	case got.Declined != nil && got.Declined.Cause != nil:
		return problem(http.StatusUnprocessableEntity, "no run can be made of the delivery: %.2000s", got.Declined.Cause.Error())
	case got.Declined != nil:
		status = http.StatusNoContent
	case got.Repeat:
		status = http.StatusOK
	}
	f.replica.CountDelivery(status)
	setPrivateHeaders(r.w)
	if got.Run == "" {
		r.w.WriteHeader(status)
		return nil
	}
	return r.respondWith(status, map[string]string{"run": got.Run})
}
