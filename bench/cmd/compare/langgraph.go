package main

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
)

var (
	//go:embed langgraph_driver.py
	langGraphDriver string
	//go:embed requirements.txt
	requirements string
)

// python returns the interpreter of an environment that has exactly the requirements.
func python(ctx context.Context) (string, error) {
	dir, err := install(fmt.Sprintf("langgraph-%.6x", sha256.Sum256([]byte(requirements))), func(dir string) error {
		if _, err := output(ctx, "python3", "-m", "venv", dir); err != nil {
			return fmt.Errorf("%w; install Python 3.11 or later, with venv", err)
		}
		_, err := output(ctx, filepath.Join(dir, "bin", "pip"), append([]string{"install", "-q"}, strings.Fields(requirements)...)...)
		return err
	})
	return filepath.Join(dir, "bin", "python"), err
}

func prepareLangGraph(ctx context.Context) (string, error) {
	interpreter, err := python(ctx)
	if err != nil {
		return "", err
	}
	return output(ctx, interpreter, "-I", "-c", langGraphDriver, "--version")
}

// serveLangGraph leaves the timing to the driver, because LangGraph is a library with no server to call.
func serveLangGraph(ctx context.Context, g *proc.Group, use func(timer) error) error {
	interpreter, err := python(ctx)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, interpreter, "-I", "-c", langGraphDriver, filepath.Join(g.Dir, "checkpoints.db"), load.Payload)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")} // the user's variables could turn on tracing
	questions, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if _, err := g.Start(cmd); err != nil {
		return err
	}
	return use(func(_ context.Context, w workload) (took time.Duration, err error) {
		err = json.NewEncoder(questions).Encode(w)
		if err == nil {
			_, err = fmt.Fscanln(answers, &took)
		}
		return took, err
	})
}
