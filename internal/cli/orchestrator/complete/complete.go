// Package complete completes the arguments and flags of commands in a shell.
package complete

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/config"
	"example.com/rostrum/internal/cli/questions"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/ledger"
	"example.com/rostrum/roles"
	"example.com/rostrum/runs"
)

var (
	completeDocument = cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)
	completeFolder   = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	completeRole     = namesInRolesFile(func(r *config.Roles) map[string]roles.Role { return r.Defined })
	completeModel    = namesInRolesFile((*config.Roles).Models)
)

// completer completes what only an orchestrator knows.
type completer struct{ *session.Global }

// Add teaches cmd and those below it to complete what their usage lines name.
func Add(cmd *cobra.Command, g *session.Global) {
	c := completer{g}
	for _, sub := range cmd.Commands() {
		Add(sub, g)
	}
	if cmd.Runnable() && cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = c.completeArgument
	}
	if cmd.Name() == "list" && cmd.LocalFlags().Lookup("plan") != nil { // a name, where other commands take a file
		_ = cmd.RegisterFlagCompletionFunc("plan", c.ofRecentRuns(func(run runs.Run) []string { return []string{run.Name} }))
	}
	for flag, complete := range map[string]cobra.CompletionFunc{
		"before": c.completeRun, "from": c.completeStep, "step": c.completeStep,
		"plan": completeDocument, "roles": completeDocument, "data": completeFolder, "blobs": completeFolder, "dir": completeFolder,
		"label": c.ofRecentRuns(func(run runs.Run) []string { return runs.LabelTexts(run.Labels) }),
		"actor": c.completeActor, "model": completeModel, "role": completeRole,
		"log-format": cli.OneOf("text", "json"), "log-level": cli.OneOf("debug", "info", "warn", "error"),
		"scope": cli.OneOf("read", "submit", "answer", "approve", "admin"),
	} {
		if cmd.LocalFlags().Lookup(flag) != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails only if the command has its own
		}
	}
}

func (c completer) completeArgument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if strings.HasSuffix(cmd.Use, "[RUN]...") {
		return c.completeRun(cmd, args, typed)
	}
	if cmd.Name() == "signal" && len(args) > 0 {
		return c.completeSignal(cmd, args, typed)
	}
	switch strings.Trim(cli.Arg(strings.Fields(cmd.Use), len(args)+1), "[]") {
	case "RUN":
		return c.completeRun(cmd, args, typed)
	case "RUN|FILE":
		ids, _ := c.completeRun(cmd, args, typed)
		return ids, cobra.ShellCompDirectiveDefault
	case "STEP":
		return c.completeStep(cmd, args, typed)
	case "ID":
		return c.completeQuestion(cmd, typed)
	case "VALUE":
		return c.suggest(cmd, typed, func(ctx context.Context, s *session.Session, offer func(word, about string)) {
			for _, choice := range questions.Choices(questions.Find(ctx, s.Client, args[0])) {
				offer(choice, "")
			}
		})
	case "BUDGET":
		return c.suggest(cmd, typed, func(ctx context.Context, s *session.Session, offer func(word, about string)) {
			budgets, _ := s.Budgets(ctx)
			for _, b := range budgets {
				offer(b.Name, show.Budget(b.PeriodBudget))
			}
		})
	case "NAME":
		if cmd.Parent().Name() == "plan" {
			return c.completeStored(cmd, args, typed)
		}
	case "PLAN":
		return completeDocument(cmd, args, typed)
	case "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func (c completer) completeStored(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return c.suggest(cmd, typed, func(ctx context.Context, s *session.Session, offer func(word, about string)) {
		stored, _ := s.StoredPlans(ctx, client.PlanOptions{Search: typed})
		for _, p := range stored {
			offer(p.Name, "revision "+strconv.Itoa(p.Revision))
		}
	})
}

func (c completer) completeActor(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return c.suggest(cmd, typed, func(ctx context.Context, s *session.Session, offer func(word, about string)) {
		kinds := map[string]string{}
		_ = ledger.EachLine(s.ReadLedger(ctx, args[0]), func(line []byte) error { // any part of it will do
			var e ledger.Event
			err := json.Unmarshal(line, &e)
			kinds[e.Actor], kinds[e.Executor] = "token", "executor"
			return err
		})
		delete(kinds, "")
		for _, name := range slices.Sorted(maps.Keys(kinds)) {
			offer(name, kinds[name])
		}
	})
}

func (c completer) completeRun(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return c.suggest(cmd, typed, func(ctx context.Context, s *session.Session, offer func(word, about string)) {
		opts := client.ListOptions{Search: typed}
		if typed != "" {
			opts.Limit = 1000
		}
		listed, _ := s.List(ctx, opts)
		for _, run := range listed {
			offer(run.ID, cli.Line(show.Title(&run), 28)+" "+string(run.Status)+", "+run.Created.Local().Format(time.DateTime))
		}
		// Unasked, these would keep the shell from filling in what the ids have in common.
		if strings.HasPrefix(typed, "@") {
			offer("@latest", "the newest run")
			if cmd.Name() == "ledger" || cmd.Name() == "verify" {
				offer(ledger.System, "what happened outside runs")
			}
		}
	})
}

// ofRecentRuns completes with the words that recent runs have.
func (c completer) ofRecentRuns(words func(runs.Run) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return c.suggest(cmd, typed, func(ctx context.Context, s *session.Session, offer func(word, about string)) {
			listed, _ := s.List(ctx, client.ListOptions{Limit: 200})
			var all []string
			for _, run := range listed {
				all = append(all, words(run)...)
			}
			offerEach(all, offer)
		})
	}
}

// completeSignal offers the names that a run's steps are waiting for.
func (c completer) completeSignal(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 1 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return c.suggest(cmd, typed, func(ctx context.Context, s *session.Session, offer func(word, about string)) {
		run, err := s.Run(ctx, args[0])
		if err != nil {
			return
		}
		var names []string
		for _, step := range run.Steps {
			if step.Wait.Kind == runs.WaitSignal {
				names = append(names, step.Wait.Name)
			}
		}
		offerEach(names, offer)
	})
}

func offerEach(words []string, offer func(word, about string)) {
	for _, word := range slices.Compact(slices.Sorted(slices.Values(words))) {
		if word != "" {
			offer(word, "")
		}
	}
}

func (c completer) completeStep(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return c.suggest(cmd, typed, func(ctx context.Context, s *session.Session, offer func(word, about string)) {
		run, err := s.Run(ctx, args[0])
		if err != nil {
			return
		}
		for _, step := range run.Steps {
			// Items would bury the steps, so they wait until their step's id is typed.
			if whole, _, item := strings.Cut(step.ID, "["); !item || strings.HasPrefix(typed, whole) {
				offer(step.ID, string(step.Status))
			}
		}
	})
}

func (c completer) completeQuestion(cmd *cobra.Command, typed string) ([]string, cobra.ShellCompDirective) {
	kind := map[string]runs.QuestionKind{"answer": runs.KindQuestion, "approve": runs.KindApproval, "reject": runs.KindApproval}[cmd.Name()]
	return c.suggest(cmd, typed, func(ctx context.Context, s *session.Session, offer func(word, about string)) {
		opts := client.QuestionOptions{Limit: 1000}
		if run := runs.QuestionRun(typed); runs.IsID(run) {
			opts.Run = run
		}
		open, _ := s.ListQuestions(ctx, opts)
		for _, q := range open {
			if q.Kind == kind {
				offer(q.ID, q.Step+": "+q.Text)
			}
		}
	})
}

// suggest returns the words offered that begin with typed. It offers nothing
// rather than create a data folder, keep the shell waiting, or print an error.
func (c completer) suggest(cmd *cobra.Command, typed string, list func(context.Context, *session.Session, func(word, about string))) (words []string, _ cobra.ShellCompDirective) {
	const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	if c.NamedServer() == "" {
		folder, err := home.Locate(c.Data)
		if err != nil {
			return nil, directive
		}
		if _, err := os.Stat(folder.Streams()); err != nil {
			if owner, _, _ := folder.Owner(); owner == nil {
				return nil, directive
			}
		}
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	s, err := c.Connect(ctx)
	if err != nil {
		return nil, directive
	}
	defer s.Close()
	list(ctx, s, func(word, about string) {
		if strings.HasPrefix(word, typed) {
			words = append(words, cobra.CompletionWithDesc(cli.Line(word, 1000), cli.Line(about, 60)))
		}
	})
	return words, directive
}

// namesInRolesFile completes from the --roles that has been typed so far, if that can be read.
func namesInRolesFile[T any](pick func(*config.Roles) map[string]T) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		file, _ := cmd.Flags().GetString("roles")
		if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
			return nil, cobra.ShellCompDirectiveNoFileComp // a pipe would keep the shell waiting
		}
		if defined, err := config.LoadRoles(file); err == nil {
			names = slices.Sorted(maps.Keys(pick(defined)))
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
