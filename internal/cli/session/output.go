package session

import (
	"bufio"
	"context"
	"io"
	"os"
	"unicode/utf8"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/show"
)

// smallOutput is the most that is read before any of it is printed, so that a failure can be tried again.
const smallOutput = 1 << 20

// OpenOutput returns an output's JSON and a newline. If the orchestrator is about to stop, as
// that of an offline session is, a large output is first copied to a temporary file.
func OpenOutput(ctx context.Context, c *client.Client, run, step string, stopping bool) (io.ReadCloser, error) {
	output, err := c.OpenOutput(ctx, run, step, 0)
	if err != nil {
		return nil, err
	}
	if output.Size > smallOutput && !stopping {
		return output, nil
	}
	defer output.Close()
	var spool cli.Spool
	if _, err := io.Copy(&spool, output); err != nil {
		spool.Close()
		return nil, err
	}
	return spooled{spool.Reader(), &spool}, nil
}

type spooled struct {
	io.Reader
	spool *cli.Spool
}

func (s spooled) Close() error { s.spool.Close(); return nil }

// PrintOutput prints what OpenOutput returned, and closes it: a string as its text, unless JSON is asked for.
func (g *Global) PrintOutput(output io.ReadCloser) error {
	defer output.Close()
	in := bufio.NewReaderSize(output, 64<<10)
	if g.JSON {
		_, err := in.WriteTo(os.Stdout)
		return err
	}
	if first, _ := in.Peek(1); string(first) == `"` { // one value, and so within its limit
		text, err := io.ReadAll(in)
		if err != nil {
			return err
		}
		return g.Show(nil, func(w io.Writer) { show.Verbatim(w, jsonv.Text(text)) })
	}
	chunks := bufio.NewScanner(in)
	chunks.Buffer(make([]byte, in.Size()), in.Size())
	chunks.Split(wholeCharacters)
	for chunks.Scan() {
		if _, err := os.Stdout.WriteString(show.ForStdout(chunks.Text())); err != nil {
			return err
		}
	}
	return chunks.Err()
}

// wholeCharacters takes all that has come, less a character that is not yet complete.
func wholeCharacters(data []byte, atEOF bool) (int, []byte, error) {
	end := len(data)
	for i := max(0, end-utf8.UTFMax+1); i < end && !atEOF; i++ {
		if !utf8.FullRune(data[i:]) {
			end = i
		}
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}
