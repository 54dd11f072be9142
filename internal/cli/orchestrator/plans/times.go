package plans

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/plan"
)

func times(g *session.Global) *cobra.Command {
	var (
		from  string
		count int
	)
	cmd := cli.NewCommand("times PLAN", "List when the schedules in a plan's file fire, in UTC; needs no server")
	cmd.Example = "  orchestrator plan times triage.yaml --from " + calendar.ExampleTime + " --count 3"
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		after := time.Now()
		if cmd.Flags().Changed("from") {
			if after, err = calendar.ParseTime(from); err != nil {
				return cli.Refuse("--from: %v", err)
			}
		}
		p, _, err := Read(args[0])
		if err != nil {
			return err
		}
		list, err := p.On.Times(after, count)
		if err != nil {
			return cli.Refuse("--%v", err)
		}
		return g.Show(list, func(w io.Writer) {
			if len(p.On.Schedules) == 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), `The plan has no schedule. Give it one, as in on: {schedule: {cron: "0 3 * * *"}}`)
			}
			for _, t := range list {
				fmt.Fprintln(w, t.Format(time.RFC3339Nano))
			}
		})
	}
	cmd.Flags().StringVar(&from, "from", "", "list those after this RFC 3339 `TIME` (default now)")
	cmd.Flags().IntVar(&count, "count", plan.DefaultTimes, "list `N` of them")
	return cmd
}
