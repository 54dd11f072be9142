package orchestrator

import (
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/runs"
)

func (a *app) listCommand() *cobra.Command {
	var opts client.ListOptions
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List runs, newest first",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if opts.Limit < 1 {
				return cli.Refuse("--limit must be at least 1, not %d", opts.Limit)
			}
			listed, err := fetch(ctx, a, func(s *session) ([]runs.Run, error) {
				const mostPerPage = 1000
				listed := []runs.Run{}
				for next := opts; ; next.Before = listed[len(listed)-1].ID {
					next.Limit = min(opts.Limit-len(listed), mostPerPage)
					page, err := s.List(ctx, next)
					if listed = append(listed, page...); err != nil || len(page) < next.Limit || len(listed) == opts.Limit {
						return listed, err
					}
				}
			})
			if err != nil {
				return err
			}
			return a.show(listed, func(w io.Writer) {
				if len(listed) == 0 && (opts.Status != "" || opts.Search != "") {
					note("No run matches.")
					return
				} else if len(listed) == 0 {
					note("No runs. Start one with `orchestrator run PLAN`.")
					return
				}
				table(w, "RUN NAME STATUS SUBMITTED TIME COST", listed, func(r runs.Run) []string {
					return []string{r.ID, r.Name, string(r.Status), r.Created.Local().Format(time.DateTime), elapsed(r.Created, r.Ended), cost(r.Usage)}
				})
			})
		},
	}
	cmd.Flags().IntVar(&opts.Limit, "limit", 50, "how many runs to list")
	cmd.Flags().StringVar(&opts.Before, "before", "", "list the runs submitted before `RUN`")
	cmd.Flags().StringVar((*string)(&opts.Status), "status", "", "only the runs with this `STATUS`: running, paused, succeeded, failed or cancelled")
	cmd.Flags().StringVar(&opts.Search, "search", "", "only the runs whose name contains `TEXT`, or whose id starts with it")
	return cmd
}

func (a *app) outputCommand() *cobra.Command {
	var candidate bool
	cmd := &cobra.Command{
		Use:   "output RUN [STEP]",
		Short: "Print the output of a run or a step",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			get := (*client.Client).Output
			if candidate {
				get = (*client.Client).Candidate
			}
			output, err := fetch(ctx, a, func(s *session) (json.RawMessage, error) { return get(s.Client, ctx, args[0], optional(args, 1)) })
			if err != nil {
				return err
			}
			return a.show(output, func(w io.Writer) { verbatim(w, jsonv.Text(output)) })
		},
	}
	cmd.Flags().BoolVar(&candidate, "candidate", false, "print what STEP last put up for review, accepted or not")
	return cmd
}

func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

func (a *app) executorsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "executors",
		Short: "List the executors, with their roles and slots",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			executors, err := fetch(ctx, a, func(s *session) ([]runs.Executor, error) { return s.Executors(ctx) })
			if err != nil {
				return err
			}
			return a.show(executors, func(w io.Writer) {
				if len(executors) == 0 {
					note("No executors. With `orchestrator serve` running, start one with `executor --role shell`.")
					return
				}
				table(w, "NAME ROLES SLOTS BUSY", executors, func(e runs.Executor) []string {
					return []string{e.Name, strings.Join(e.Roles, ","), strconv.Itoa(e.Slots), strconv.Itoa(e.Busy)}
				})
			})
		},
	}
}
