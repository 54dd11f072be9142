package roles

import (
	"time"

	"example.com/rostrum/internal/base/document"
)

// CodeSpec limits each script of an agent's tool run_code. A field is 0 for its default.
type CodeSpec struct {
	Timeout          time.Duration
	Steps, MemoryMiB int
}

// MemorySpec configures an agent's memory.
type MemorySpec struct {
	// Notebook is empty for the role's own.
	Notebook string
}

var (
	codeKeys = &document.Keys{
		Known:   []string{"timeout", "steps", "memory_mib"},
		Foreign: map[string]string{"memory": "memory_mib", "maxmemory": "memory_mib", "maxsteps": "steps"},
	}
	memoryKeys = &document.Keys{
		Known:   []string{"notebook"},
		Foreign: map[string]string{"name": "notebook", "namespace": "notebook", "scope": "notebook"},
	}
)

func readCode(r *document.Reader, n *document.Node) CodeSpec {
	if !r.Fields(n, "code", codeKeys) {
		return CodeSpec{}
	}
	return CodeSpec{
		Timeout:   readTimeout(r, n.Get("timeout")),
		Steps:     r.Count(n.Get("steps"), "code.steps", 1, 0),
		MemoryMiB: r.Count(n.Get("memory_mib"), "code.memory_mib", 16, 0),
	}
}

func readMemory(r *document.Reader, n *document.Node) MemorySpec {
	if !settings(r, n, "memory", memoryKeys, "{notebook: team}") {
		return MemorySpec{}
	}
	name := r.Exact(n.Get("notebook"), "memory.notebook")
	if err := CheckName(name); name != "" && err != nil {
		r.Fault(n.Get("notebook"), "a notebook is named as a role is, and %v", err)
	}
	return MemorySpec{Notebook: name}
}
