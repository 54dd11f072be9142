package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/ledger"
)

// Ledger returns a run's lines so far, without their newlines: the exact bytes
// that ledger.Verify checks. The run may also be ledger.System.
func (c *Client) Ledger(ctx context.Context, run string) ([][]byte, error) {
	return ledger.Collect(c.ReadLedger(ctx, run))
}

// ReadLedger is Ledger in memory that doesn't grow with the run. A ledger.Verifier can check the lines as they come.
func (c *Client) ReadLedger(ctx context.Context, run string) ledger.Batches {
	return func(yield func([][]byte, error) bool) {
		body, err := c.open(ctx, http.MethodGet, runPath(run, "/ledger"), nil, nil)
		if err != nil {
			yield(nil, err)
			return
		}
		defer body.Close()
		ledger.ReadLines(body, math.MaxInt)(yield)
	}
}

// Blob returns what a run's ledger names by its digest: a large value as JSON, or a git bundle.
func (c *Client) Blob(ctx context.Context, run, digest string) ([]byte, error) {
	var data bytes.Buffer
	if err := c.CopyBlob(ctx, &data, run, digest); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// CopyBlob is Blob into a writer. After an error, what was written is of no use.
func (c *Client) CopyBlob(ctx context.Context, w io.Writer, run, digest string) error {
	body, err := c.open(ctx, http.MethodGet, runPath(run, "/blobs/"+segment(digest)), nil, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(w, hash), body)
	if err == nil && hex.EncodeToString(hash.Sum(nil)) != digest {
		return errors.New("blob " + digest + " doesn't match its digest")
	}
	return err
}

// Events yields the events that follow sequence after, as they are committed,
// and ends with the run. If the stream breaks, or even its keep-alives stop, the
// last thing it yields is an error; call it again with the last sequence seen.
func (c *Client) Events(ctx context.Context, run string, after uint64) iter.Seq2[*ledger.Event, error] {
	return func(yield func(*ledger.Event, error) bool) {
		if err := c.stream(ctx, run, after, yield); err != nil {
			yield(nil, err)
		}
	}
}

// longestSilence is several of the server's keep-alives.
const longestSilence = time.Minute

var errSilent = fmt.Errorf("the stream of events went silent: %w", io.ErrUnexpectedEOF)

// timeoutReader cancels a read from a server that has frozen with its connection open.
type timeoutReader struct {
	io.Reader
	cancel context.CancelCauseFunc
}

func (r timeoutReader) Read(p []byte) (int, error) {
	defer awake.AfterFunc(longestSilence, func() { r.cancel(errSilent) })()
	return r.Reader.Read(p)
}

func (c *Client) stream(ctx context.Context, run string, after uint64, yield func(*ledger.Event, error) bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The stream starts one event early, so that it shows the seal even to a caller who has seen it.
	query := url.Values{"after": {strconv.FormatUint(max(after, 1)-1, 10)}}
	body, err := c.open(ctx, http.MethodGet, runPath(run, "/events"), query, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := bufio.NewReader(timeoutReader{body, cancel}); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		data, ok := bytes.CutPrefix(line, []byte("data:"))
		if !ok {
			continue
		}
		e := new(ledger.Event)
		if err := json.Unmarshal(data, e); err != nil {
			return err
		}
		if e.Seq > after && !yield(e, nil) || e.Type == ledger.RunSealed {
			return nil
		}
	}
}
