package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"example.com/rostrum/runs"
)

// Output returns the output of a step or item, or of the run if step is empty.
// That of a for_each step may be of any size: OpenOutput streams it.
func (c *Client) Output(ctx context.Context, run, step string) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, http.MethodGet, runPath(run, "/output"), url.Values{"step": {step}}, nil)
}

// OutputReader reads an output's JSON, and then a newline. It must be closed.
type OutputReader struct {
	// Size is the length of the whole JSON, whatever the offset.
	Size int
	body io.ReadCloser
}

// OpenOutput is Output as a stream, which starts offset bytes into the JSON.
func (c *Client) OpenOutput(ctx context.Context, run, step string, offset int) (*OutputReader, error) {
	query := url.Values{"step": {step}, "offset": {strconv.Itoa(offset)}}
	resp, err := c.request(ctx, http.MethodGet, runPath(run, "/output"), query, nil) //nolint:bodyclose // the reader closes it
	if err != nil {
		return nil, err
	}
	size, _ := strconv.Atoi(resp.Header.Get(runs.OutputBytesHeader)) // a server that doesn't say has only outputs that fit in memory
	return &OutputReader{size, resp.Body}, nil
}

func (r *OutputReader) Read(p []byte) (int, error) { return r.body.Read(p) }

// Close drops what has not been read.
func (r *OutputReader) Close() error { return r.body.Close() }
