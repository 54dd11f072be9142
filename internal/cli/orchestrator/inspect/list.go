// Package inspect has the commands that look at runs and executors, and change nothing.
package inspect

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/runs"
)

// List returns the list command.
func List(g *session.Global) *cobra.Command {
	var opts client.ListOptions
	cmd := cli.NewCommand("list", "List runs, newest first")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if opts.Limit < 1 {
			return cli.Refuse("--limit must be at least 1, not %d", opts.Limit)
		}
		listed, err := session.Fetch(cmd.Context(), g, func(s *session.Session) ([]runs.Run, error) {
			const mostPerPage = 1000
			listed := []runs.Run{}
			for next := opts; ; next.Before = listed[len(listed)-1].ID {
				next.Limit = min(opts.Limit-len(listed), mostPerPage)
				page, err := s.List(cmd.Context(), next)
				listed = append(listed, page...)
				if err != nil || len(page) < next.Limit || len(listed) == opts.Limit {
					return listed, err
				}
			}
		})
		if err != nil {
			return err
		}
		filtered := opts.Status != "" || opts.Search != "" || opts.Plan != "" || len(opts.Labels) > 0
		if len(listed) == 0 && !filtered && opts.Before == "" {
			defer noteStrays(g)
		}
		return g.Show(listed, func(w io.Writer) {
			switch {
			case len(listed) == 0 && filtered:
				show.Note("No run matches.")
			case len(listed) == 0:
				show.Note("No runs. Start one with `orchestrator run PLAN`.")
			default:
				runTable(w, listed)
			}
		})
	}
	cmd.Flags().IntVar(&opts.Limit, "limit", 50, "how many runs to list")
	cmd.Flags().StringVar(&opts.Before, "before", "", "list the runs submitted before `RUN`")
	cmd.Flags().StringVar((*string)(&opts.Status), "status", "", "only the runs with this `STATUS`: queued, running, paused, succeeded, failed or cancelled")
	cmd.Flags().StringVar(&opts.Search, "search", "", "only the runs whose name or title contains `TEXT`, or whose id starts with it")
	cmd.Flags().StringVar(&opts.Plan, "plan", "", "only the runs of the plan with this `NAME`")
	cli.AddLabelFlag(cmd.Flags(), &opts.Labels, "only the runs with the label `K=V`; repeatable, and a run must have them all")
	_ = cmd.RegisterFlagCompletionFunc("status", cli.OneOf("queued", "running", "paused", "succeeded", "failed", "cancelled"))
	return cmd
}

// runTable has a column of labels only if some run has any.
func runTable(w io.Writer, listed []runs.Run) {
	header := "RUN TITLE STATUS SUBMITTED TIME COST"
	if slices.ContainsFunc(listed, func(r runs.Run) bool { return len(r.Labels) > 0 }) {
		header += " LABELS"
	}
	show.Table(w, header, listed, func(r runs.Run) []string {
		return []string{
			r.ID, cli.Line(show.Title(&r), 80), string(r.Status), r.Created.Local().Format(time.DateTime),
			show.Elapsed(r.Created, r.Ended), show.Cost(r.Usage), show.Labels(r.Labels),
		}
	})
}

// noteStrays says where the runs may be that a directory's own data folder lacks.
func noteStrays(g *session.Global) {
	folder, err := home.Locate(g.Data)
	if err != nil || g.NamedServer() != "" {
		return
	}
	strays := folder.Strays()
	for _, stray := range strays[:min(len(strays), 3)] {
		show.Note("A directory that was at %s is no longer there. To reach its runs, add --data %s", stray.Path, show.ShellWord(string(stray.Folder)))
	}
	if len(strays) > 0 {
		show.Note("To make them this directory's, move that data folder to take the place of %s", show.ShellWord(string(folder)))
	}
}

// Executors returns the executors command.
func Executors(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("executors", "List the executors, with their roles, their slots and any fault")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		get := func(s *session.Session) ([]runs.Executor, error) { return s.Executors(cmd.Context()) }
		return session.Print(cmd.Context(), g, get, func(w io.Writer, executors []runs.Executor) {
			if len(executors) == 0 {
				show.Note("No executors. With `orchestrator serve` running, start one with `executor --role shell`.")
				return
			}
			show.Table(w, "NAME ROLES SLOTS BUSY STATE", executors, func(e runs.Executor) []string {
				return []string{e.Name, strings.Join(e.Roles, ","), strconv.Itoa(e.Slots), strconv.Itoa(e.Busy), stateOf(e)}
			})
		})
	}
	return cmd
}

func stateOf(e runs.Executor) string {
	switch {
	case e.Sick != "":
		return "sick: " + e.Sick
	case e.Reserved:
		return "reserved for a task that must run alone"
	}
	return "well"
}

// Web returns the web command.
func Web(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("web", "Print a link that signs a browser in to the web UI")
	cmd.Long = `Print a link that signs a browser in to the web UI of a server, or of a local run. It works once, within ten minutes.`
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return session.Print(cmd.Context(), g, func(s *session.Session) (map[string]string, error) {
			if s.Offline != nil {
				return nil, cli.Refuse("no server is running here: start one with `orchestrator serve`")
			}
			link, err := s.SignInLink(cmd.Context())
			return map[string]string{"link": link}, err
		}, func(w io.Writer, result map[string]string) { fmt.Fprintln(w, result["link"]) })
	}
	return cmd
}
