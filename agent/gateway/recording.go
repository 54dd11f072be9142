package gateway

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"example.com/rostrum/agent"
	"example.com/rostrum/ledger"
)

// maxRecorded leaves, in base64, a third of the room for a step's checkpoints to a worker's own.
const maxRecorded = 128 << 20

// gaveUp stands for a request in the recordings that count how often a program has given up on a call that was waiting.
const gaveUp = "gave up"

// recording is a stored form: the checkpoint of a reply or, with no Body, of a call's setbacks.
type recording struct {
	// Request is the digest of the request.
	Request string `json:"request"`
	Model   string `json:"model"`
	order
	// During has the Functions that were running when the request came. Twin says that an equal call was under way beside it.
	During []string `json:"during,omitempty"`
	Twin   bool     `json:"twin,omitempty"`
	// Body is what the program was sent, in gzip: a stream has some hundred bytes around each word.
	Body     []byte `json:"body,omitempty"`
	Streamed bool   `json:"streamed,omitempty"`
	// Written is the reply's count of tokens.
	Written int `json:"written,omitempty"`
	// Kept is what the provider keeps of the call, for later requests to name.
	Kept     *kept          `json:"kept,omitempty"`
	Setbacks agent.Setbacks `json:"setbacks,omitzero"`
	// Needs goes with needsRoom.
	Needs ledger.Amount `json:"needs,omitzero"`
}

// history is what an attempt knows from checkpoints, its own included.
type history struct {
	setbacks map[string]agent.Setbacks // by request
	kept     map[string]*kept          // by each of its ids
	recorded int                       // bytes
	breaks   int                       // of all streams
	cutAt    int                       // of the last reply to be cut, until it or a longer one has come whole
	bought   int                       // replies that this attempt has recorded
}

// meaningHeaders are those of a program's that change what a request means. No other is passed on.
var meaningHeaders = []string{"Anthropic-Beta", "Anthropic-Version", "Openai-Beta"}

func meaningful(all http.Header) http.Header {
	some := http.Header{}
	for _, name := range meaningHeaders {
		if values := all[name]; values != nil {
			some[name] = values
		}
	}
	return some
}

// digest is the same for requests that are equal.
func digest(path string, header http.Header, body []byte) string {
	h := sha256.New()
	_, _ = fmt.Fprintln(h, path)
	_ = header.Write(h)
	_, _ = fmt.Fprintln(h)
	h.Write(body)
	return hex.EncodeToString(h.Sum(nil))
}

func (a *Attempt) readHistory() {
	a.history = history{setbacks: map[string]agent.Setbacks{}, kept: map[string]*kept{}}
	for _, raw := range a.task.Checkpoints {
		r := new(recording)
		if json.Unmarshal(raw, r) != nil || r.Request == "" {
			continue // a worker's own
		}
		a.note(r)
		if r.Body != nil {
			a.replies[r.Request] = append(a.replies[r.Request], &reply{recording: r, done: true})
		}
	}
	for _, equal := range a.replies {
		slices.SortFunc(equal, func(x, y *reply) int { return x.recording.compare(y.recording.order) })
	}
}

// setbacksOf a new request include the last cut that is still to be made good, since it may be the same call with a timestamp in it.
func (h *history) setbacksOf(request string) agent.Setbacks {
	if setbacks, known := h.setbacks[request]; known {
		return setbacks
	}
	return agent.Setbacks{CutAt: h.cutAt}
}

func (h *history) note(r *recording) {
	h.recorded += len(r.Body)
	h.breaks += max(r.Setbacks.Breaks-h.setbacks[r.Request].Breaks, 0)
	if r.Setbacks.CutAt > 0 {
		h.cutAt = r.Setbacks.CutAt
	} else if r.Written > h.cutAt || h.setbacks[r.Request].CutAt > 0 {
		h.cutAt = 0
	}
	if r.Setbacks != (agent.Setbacks{}) {
		h.setbacks[r.Request] = r.Setbacks
	} else {
		delete(h.setbacks, r.Request)
	}
	if r.Kept != nil {
		r.Kept.addTo(h.kept)
	}
}

// checkpoint is for the meter.
func (c *call) checkpoint(whole *agent.Reply, setbacks agent.Setbacks) any {
	a, r := c.attempt, &recording{Request: c.key, Model: c.model.Name, order: c.order, During: c.during, Setbacks: setbacks}
	if whole != nil {
		r.Setbacks, r.Kept, r.Written = agent.Setbacks{}, c.ids.kept(*whole), int(whole.OutputTokens)
		r.Body, r.Streamed = pack(c.reply.pieces), c.reply.streamed // nothing else writes them
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.recorded+len(r.Body) > maxRecorded {
		a.logf("[model %s: that reply is not recorded, since the step's recordings have reached %d MiB]", r.Model, maxRecorded>>20)
		r.Body = nil
	}
	if r.Body != nil {
		a.bought++
	}
	r.Twin = c.reply.twin
	a.note(r)
	return r
}

var packers = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return w
}}

func pack(pieces [][]byte) []byte {
	var packed bytes.Buffer
	w := packers.Get().(*gzip.Writer)
	defer packers.Put(w)
	w.Reset(&packed)
	for _, piece := range pieces {
		_, _ = w.Write(piece) // to memory
	}
	_ = w.Close()
	return packed.Bytes()
}

func (r *recording) writeTo(w http.ResponseWriter) error {
	setType(w, r.Streamed)
	body, err := gzip.NewReader(bytes.NewReader(r.Body))
	if err == nil {
		_, err = io.Copy(w, body)
	}
	return err
}
