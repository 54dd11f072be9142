package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/bench/internal/site"
)

var (
	//go:embed echo_worker.py
	pythonWorker string
	//go:embed echo_worker.mjs
	javaScriptWorker []byte
)

// object is one of a roles file or a plan.
type object = map[string]any

// Each kind of Python handler must reach one of these, on tasks that are side by side: a rate, or a share of the Go handler's.
const leastRate, leastShare = 1000, 0.5

var handlers = []system{
	{"go", "Go handler", prepareRostrum, serveGo},
	{"python", "Python worker, async", preparePython, servePython()},
	{"plain", "Python worker, plain function", preparePython, servePython("plain")},
	{"javascript", "JavaScript worker", prepareJavaScript, serveJavaScript},
}

func workers(ctx context.Context) (met bool, err error) {
	wide, chain := max(2, 5000 / *shrink), max(1, 200 / *shrink)
	// The warm-up is long enough for Node to have compiled what is hot.
	res, err := compare(ctx, handlers, workload{Name: "warm-up", Shape: load.Shape{max(2, wide/2)}, Runs: 1, Width: 1}, []workload{
		{thousands(float64(wide)) + " side by side", load.Shape{wide}, 1, 1, leastShare},
		{fmt.Sprint("Chain of ", chain), load.Chain(chain), 1, 1, 0},
	})
	if err != nil {
		return false, err
	}
	base := res.find("go")
	res.printRates(base, 2)
	met = true
	res.printRow(fmt.Sprintf("Python's target: %s, or %g×", thousands(leastRate), leastShare), func(i int) string {
		share := res.workloads[i].target
		if share == 0 {
			return ""
		}
		if slower := min(res.find("python").median(i), res.find("plain").median(i)); slower < leastRate && slower < share*base.median(i) {
			met = false
			return "MISSED"
		}
		return "met"
	})
	res.printVersions()
	return met, nil
}

func serveGo(ctx context.Context, g *proc.Group, use func(timer) error) error {
	return serveRole(ctx, g, use, object{"echo": object{}})
}

func preparePython(ctx context.Context) (string, error) {
	return prepareWorker(ctx, "python", "python3")
}

func servePython(args ...string) func(context.Context, *proc.Group, func(timer) error) error {
	return func(ctx context.Context, g *proc.Group, use func(timer) error) error {
		dir, err := packageFolder("python")
		if err != nil {
			return err
		}
		return serveRole(ctx, g, use, object{"worker": append([]string{"python3", "-B", "-c", pythonWorker}, args...)}, "PYTHONPATH="+dir)
	}
}

func prepareJavaScript(ctx context.Context) (string, error) {
	return prepareWorker(ctx, "typescript", "node")
}

func serveJavaScript(ctx context.Context, g *proc.Group, use func(timer) error) error {
	dir, err := packageFolder("typescript")
	if err != nil {
		return err
	}
	program, modules := filepath.Join(g.Dir, "echo.mjs"), filepath.Join(g.Dir, "node_modules")
	if err := os.Mkdir(modules, 0o700); err != nil {
		return err
	}
	if err := os.Symlink(dir, filepath.Join(modules, "rostrum")); err != nil {
		return err
	}
	if err := os.WriteFile(program, javaScriptWorker, 0o600); err != nil {
		return err
	}
	return serveRole(ctx, g, use, object{"worker": []string{"node", program}})
}

func prepareWorker(ctx context.Context, language, interpreter string) (string, error) {
	if _, err := packageFolder(language); err != nil {
		return "", err
	}
	return output(ctx, interpreter, "--version")
}

func packageFolder(language string) (string, error) {
	dir := filepath.Join(*sdk, language)
	if _, err := os.Stat(dir); err != nil {
		return "", fmt.Errorf("%w; -sdk names the checkout's sdk folder", err)
	}
	return filepath.Abs(dir)
}

// serveRole has one executor, so that one worker takes every task. A workload's layers must all be as wide.
func serveRole(ctx context.Context, g *proc.Group, use func(timer) error, role object, env ...string) error {
	s := site.New(g, *bin)
	if err := s.Serve(ctx); err != nil {
		return err
	}
	if err := s.StartRoles(ctx, object{"roles": object{"echo": role}}, slots, env...); err != nil {
		return err
	}
	return use(func(ctx context.Context, w workload) (time.Duration, error) {
		plan := site.Relay(w.Shape[0], len(w.Shape))
		return w.time(ctx, func(ctx context.Context, _ string) error { return s.Run(ctx, plan) })
	})
}
