// Package orchestrator is the commands of the orchestrator program.
package orchestrator

import (
	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
)

// app holds the flags that every command has.
type app struct {
	data, server, serverCA string
	json, allowCleartext   bool
}

// Command returns the program's root command.
func Command() *cobra.Command {
	a := new(app)
	root := &cobra.Command{
		Use:   "orchestrator",
		Short: "Rostrum runs plans of scripts, agents and people, and keeps a ledger that proves what happened",
		Example: `  orchestrator run plan.yaml -i topic=tides
  orchestrator status @latest
  orchestrator verify @latest`,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.data, "data", "", "the data `DIR` (default: $ROSTRUM_DATA, or this directory's own)")
	flags.StringVar(&a.server, "server", "", "the orchestrator's `URL`, with its token in $ROSTRUM_TOKEN (default: $ROSTRUM_SERVER)")
	flags.StringVar(&a.serverCA, "server-ca", "", "the `FILE` of the authority that signed its certificate (default: $ROSTRUM_CA)")
	cli.AddCleartextFlag(flags, &a.allowCleartext)
	flags.BoolVar(&a.json, "json", false, "print JSON")

	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Run", a.runCommand(), a.serveCommand(), a.submitCommand(), a.checkoutCommand())
	group("Look", a.listCommand(), a.statusCommand(), a.watchCommand(), a.outputCommand(), a.logsCommand(), a.diffCommand(),
		a.executorsCommand(), a.webCommand())
	group("Steer", a.questionsCommand(), a.answerCommand(), a.approveCommand(), a.rejectCommand(),
		a.tellCommand(), a.cancelCommand(), a.pauseCommand(), a.resumeCommand(), a.retryCommand())
	group("Write plans", a.validateCommand(), a.graphCommand(), a.importCommand(), a.draftCommand(), schemaCommand(), a.mcpCommand())
	group("Audit", a.ledgerCommand(), a.verifyCommand(), a.publicKeyCommand())
	group("Administer", a.tokenCommand(), keygenCommand(), a.pruneCommand(), a.backupCommand(), a.restoreCommand())
	a.addCompletion(root)
	return root
}
