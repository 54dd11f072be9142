package worker

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"example.com/rostrum/agent/gateway"
	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/jsonv"
)

const (
	version = 1
	// longestMessage leaves room for the keys around the largest output.
	longestMessage = jsonv.MaxBytes + 1<<20
	helloTimeout   = 30 * time.Second
)

// incoming is any message of a worker's.
type incoming struct {
	Type string
	ID   int

	Protocol int
	Key      string

	Call, Within int
	Name, Text   string
	Arguments    string
	Value        json.RawMessage
	Tasks        json.RawMessage

	Output     json.RawMessage
	Error      *string
	Permanent  bool
	RetryAfter *float64 `json:"retry_after"`
}

// outgoing is any message of an executor's.
type outgoing struct {
	Type  string          `json:"type"`
	ID    int             `json:"id"`
	Task  *given          `json:"task,omitempty"`
	Call  int             `json:"call,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
	Run   bool            `json:"run,omitempty"`
}

// given is a task as a worker gets it.
type given struct {
	bus.Task
	Dir string `json:"dir"`
	gateway.Access
}

// connection carries messages. Sending never waits, so a worker that has stopped reading holds up no cancel or timeout.
type connection struct {
	conn   net.Conn
	reader *bufio.Reader

	mu      sync.Mutex
	queue   net.Buffers
	writing bool
}

func newConnection(conn net.Conn) *connection {
	return &connection{conn: conn, reader: bufio.NewReader(conn)}
}

func (c *connection) close() { _ = c.conn.Close() }

// hello reads the first message, which must fit the reader's small buffer.
func (c *connection) hello() (m incoming, err error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(helloTimeout))
	line, err := c.reader.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &m)
	}
	_ = c.conn.SetReadDeadline(time.Time{})
	return m, err
}

// receive delivers messages until the connection ends. The error is for one that is at fault.
func (c *connection) receive(deliver func(incoming) error) error {
	lines := bufio.NewScanner(c.reader)
	lines.Buffer(make([]byte, 64<<10), longestMessage)
	lines.Split(wholeLines())
	for lines.Scan() {
		var m incoming
		if err := json.Unmarshal(lines.Bytes(), &m); err != nil {
			return fmt.Errorf("sent a message that can't be read (%w)", err)
		}
		if err := deliver(m); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("sent a message of over %d MiB", longestMessage>>20)
	}
	return nil
}

// wholeLines drops the half line of a process that died, and looks at each byte once, however a long line arrives.
func wholeLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, _ bool) (advance int, line []byte, _ error) {
		n, _, _ := bufio.ScanLines(data[searched:], false)
		if n == 0 {
			searched = len(data)
			return 0, nil, nil
		}
		advance, searched = searched+n, 0
		return advance, data[:advance], nil
	}
}

func (c *connection) send(m outgoing) {
	line := append(jsonv.Must(m), '\n')
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, line)
	if !c.writing {
		c.writing = true
		go c.write()
	}
}

func (c *connection) write() {
	for {
		c.mu.Lock()
		batch := c.queue
		c.queue, c.writing = nil, batch != nil
		c.mu.Unlock()
		if batch == nil {
			return
		}
		_, _ = batch.WriteTo(c.conn) // receive notices a connection that has broken
	}
}
