package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
)

// dbosPoll is far below the default, which every link of a chain would wait out.
const dbosPoll = time.Millisecond

var errorLog = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

func prepareDBOS(ctx context.Context) (string, error) {
	postgres, err := findPostgres(ctx)
	return "DBOS Transact for Go " + moduleVersion("github.com/dbos-inc/dbos-transact-golang") + ", " + postgres, err
}

func serveDBOS(ctx context.Context, g *proc.Group, use func(timer) error) error {
	url, err := startPostgres(ctx, g)
	if err != nil {
		return err
	}
	app, err := dbos.NewContext(ctx, dbos.Config{AppName: "bench", ApplicationVersion: "1", DatabaseURL: url, Logger: errorLog})
	if err != nil {
		return err
	}
	defer func() { _ = dbos.Shutdown(app, 5*time.Second) }() // the store is thrown away
	queue, err := dbos.RegisterQueue(app, "steps", dbos.WithQueueBasePollingInterval(dbosPoll), dbos.WithWorkerConcurrency(slots))
	if err != nil {
		return err
	}
	graph := func(ctx dbos.Context, shape load.Shape) (int, error) { return dbosGraph(ctx, queue, shape) }
	dbos.RegisterWorkflow(app, graph)
	dbos.RegisterWorkflow(app, dbosStep)
	if err := dbos.Launch(app); err != nil {
		return err
	}
	return use(func(ctx context.Context, w workload) (time.Duration, error) {
		return w.time(ctx, func(_ context.Context, id string) error {
			run, err := dbos.RunWorkflow(app, graph, w.Shape, dbos.WithWorkflowID(id))
			if err != nil {
				return err
			}
			right, err := run.GetResult()
			if err != nil {
				return err
			}
			return w.check(right)
		})
	})
}

// dbosStep is a queued workflow, which is how DBOS hands work to any worker. Its own
// output is the checkpoint, so it is spared an inner step.
func dbosStep(dbos.Context, int) (string, error) { return load.Payload, nil }

func dbosGraph(ctx dbos.Context, queue dbos.Queue, shape load.Shape) (right int, err error) {
	for _, width := range shape {
		steps := make([]dbos.WorkflowHandle[string], width)
		for i := range steps {
			steps[i], err = dbos.RunWorkflow(ctx, dbosStep, i, dbos.WithQueue(queue))
			if err != nil {
				return 0, err
			}
		}
		for _, step := range steps {
			result, err := step.GetResult(dbos.WithHandlePollingInterval(dbosPoll))
			if err != nil {
				return 0, err
			}
			if result == load.Payload {
				right++
			}
		}
	}
	return right, nil
}

var postgresBin = flag.String("postgres", "", "the `folder` that holds initdb and postgres (default: on PATH, or Debian's)")

func findPostgres(ctx context.Context) (version string, err error) {
	if *postgresBin == "" {
		found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
		if onPath, err := exec.LookPath("initdb"); err == nil {
			found = append(found, onPath)
		}
		if len(found) == 0 {
			return "", errors.New("install PostgreSQL's server (apt install postgresql), or name its folder with -postgres")
		}
		*postgresBin = filepath.Dir(found[len(found)-1])
	}
	return output(ctx, filepath.Join(*postgresBin, "postgres"), "--version")
}

// startPostgres returns the URL of a new server. Its defaults sync at each commit.
func startPostgres(ctx context.Context, g *proc.Group) (string, error) {
	account, err := postgresAccount(g.Dir)
	if err != nil {
		return "", err
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(*postgresBin, name), append(args, "-D", filepath.Join(g.Dir, "data"))...)
		// SIGQUIT, unlike SIGKILL, also ends its children and frees its shared memory.
		cmd.Dir, cmd.SysProcAttr = g.Dir, &syscall.SysProcAttr{Credential: account, Pdeathsig: syscall.SIGQUIT}
		return cmd
	}
	if out, err := command("initdb", "-U", "bench", "-A", "trust").CombinedOutput(); err != nil {
		return "", fmt.Errorf("initdb: %w: %s", err, out)
	}
	ports, err := proc.FreePorts(1)
	if err != nil {
		return "", err
	}
	server, err := g.Start(command("postgres", "-h", "127.0.0.1", "-p", ports[0], "-k", ""))
	if err != nil {
		return "", err
	}
	url := "postgres://bench@127.0.0.1:" + ports[0] + "/postgres?sslmode=disable"
	return url, server.Await(ctx, func() error {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	})
}

// postgresAccount is nil but for root, whom PostgreSQL refuses. Then it gives dir to the user postgres.
func postgresAccount(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	u, err := user.Lookup("postgres")
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL does not run as root: %w", err)
	}
	var account syscall.Credential
	if _, err := fmt.Sscan(u.Uid+" "+u.Gid, &account.Uid, &account.Gid); err != nil {
		return nil, err
	}
	return &account, os.Chown(dir, int(account.Uid), int(account.Gid))
}
