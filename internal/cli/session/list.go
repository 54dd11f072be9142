package session

import (
	"context"
	"io"
	"iter"
	"os"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/cli"
)

// PrintList is Print for a list of any length, and returns that. It prints nothing unless the whole
// list has come, and keeps two elements in memory. text is told if its element is the only one.
func PrintList[T any](ctx context.Context, g *Global, get func(*Session) iter.Seq2[T, error], text func(w io.Writer, element T, only bool)) (int, error) {
	var spool cli.Spool
	defer spool.Close()
	count, err := Fetch(ctx, g, func(s *Session) (count int, err error) {
		err = spool.Fill(func(w io.Writer) (err error) {
			if g.JSON {
				count, err = writeJSON(w, get(s))
			} else {
				count, err = writeText(w, get(s), text)
			}
			return err
		})
		return count, err
	})
	if err == nil {
		_, err = io.Copy(os.Stdout, spool.Reader())
	}
	return count, err
}

// writeJSON leaves the errors of writing to w, which keeps them.
func writeJSON[T any](w io.Writer, list iter.Seq2[T, error]) (count int, _ error) {
	_, _ = io.WriteString(w, "[")
	for element, err := range list {
		if err != nil {
			return 0, err
		}
		if count++; count > 1 {
			_, _ = io.WriteString(w, ",")
		}
		_, _ = w.Write(jsonv.Must(element))
	}
	_, err := io.WriteString(w, "]\n")
	return count, err
}

func writeText[T any](w io.Writer, list iter.Seq2[T, error], text func(io.Writer, T, bool)) (count int, _ error) {
	var held T
	for element, err := range list {
		if err != nil {
			return 0, err
		}
		if count++; count > 1 {
			text(w, held, false)
		}
		held = element
	}
	if count > 0 {
		text(w, held, count == 1)
	}
	return count, nil
}
