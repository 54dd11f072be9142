package steer

import (
	"io"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/base/textenc"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/runs"
)

// Signal returns the signal command.
func Signal(g *session.Global) *cobra.Command {
	var file string
	var signal runs.Signal
	cmd := cli.NewCommand("signal RUN NAME [VALUE]", "Send a run a signal, for a step that waits for it now or later")
	cmd.Long = `Send a run a signal. It is kept until a step with "wait: NAME" takes it. VALUE is text, or else JSON if that
step's output schema asks for anything but a string. With no VALUE it is null.`
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, run, name := cmd.Context(), args[0], args[1]
		switch fromFile := cmd.Flags().Changed("file"); {
		case fromFile && len(args) > 2:
			return cli.Refuse("give either VALUE or --file")
		case fromFile:
			text, err := cli.ReadValue(file)
			if err != nil {
				return err
			}
			signal.Text = new(textenc.Pasted(text))
		case len(args) > 2:
			signal.Text = new(textenc.Pasted(args[2]))
		}
		key, err := cli.Key(cmd.Flags())
		if err != nil {
			return err
		}
		signal.Key = key
		var sent *runs.Run
		stopped, err := session.Fetch(ctx, g, func(s *session.Session) (*runs.Run, error) {
			if !runs.IsID(run) { // at a second try, @latest may be another run
				found, err := s.Outline(ctx, run)
				if err != nil {
					return nil, err
				}
				run = found.ID
			}
			return replyIn(ctx, s, run, func(s *session.Session) (err error) {
				sent, err = s.Signal(ctx, run, name, signal)
				return err
			})
		})
		if err != nil {
			return err
		}
		show.Note("Sent the signal %s to run %s.", name, run)
		noteResume(g, stopped)
		return g.Show(sent, func(io.Writer) {})
	}
	cmd.Flags().String("key", "", "send it at most once: a repeat with the same `KEY`, NAME and VALUE changes nothing")
	cmd.Flags().StringVar(&file, "file", "", "read VALUE from `FILE`, or from standard input for -")
	cmd.SetFlagErrorFunc(adviseDashes)
	return cmd
}
