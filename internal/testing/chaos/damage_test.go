//go:build chaos

package chaos

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/rostrum/internal/testing/expect"
)

// damagedFor is how long a server is left to work from its damaged files, once it takes clients.
const damagedFor = 5 * time.Second

// damage stops a server, damages one of its files, starts it, and has it lead the file's stream.
// NATS leaves most such damage as it is, so the fault ends as the manual has an operator end
// it: with the server stopped again, and the damaged copy removed.
func (s *injector) damage(f fault, m *member) (mend func() bool) {
	n, rng := s.servers[slices.Index(s.members[server], m)], rand.New(rand.NewPCG(f.pick, 0))
	var folder, stream string
	var until, asked time.Time
	var last uint64 // of the stream, when its copy was removed
	other := s.servers[(slices.Index(s.servers, n)+1)%len(s.servers)]
	ended := func() bool { _, ended := m.process.Load().Ended(); return ended }
	stop := func(signal syscall.Signal) {
		m.struck.Store(true)
		_ = m.process.Load().Cmd.Process.Signal(signal) // some damage ends it first
	}
	// Only after a clean stop does NATS trust its index, and so pass over what a file has lost.
	m.down = true
	stop([]syscall.Signal{syscall.SIGTERM, syscall.SIGTERM, syscall.SIGKILL}[rng.IntN(3)])
	stages := []func() bool{
		ended,
		func() bool {
			file := s.chooseFile(rng, n.Store)
			s.damageFile(rng, f.action, filepath.Join(n.Store, file))
			s.t.Logf("%s       %s of %s", time.Now().Format(clock), file, m.name)
			// Each stream and each Raft group has a folder: jetstream/ACCOUNT/KIND/NAME.
			folder = filepath.Join(strings.Split(file, string(filepath.Separator))[:4]...)
			if strings.HasPrefix(filepath.Base(folder), streamPrefix) {
				stream = filepath.Base(folder)
			}
			m.process.Store(m.start())
			m.struck.Store(false)
			return true
		},
		func() bool { until = time.Now().Add(damagedFor); return n.Addr() != "" || ended() },
		func() bool {
			// More than once, for it can't lead until it has caught up, and is made to step down when found out.
			if stream != "" && time.Since(asked) > time.Second {
				if asked = time.Now(); n.Leaders()[stream] != n.Name {
					n.Lead(stream)
				} else {
					s.damagedLeaders[f.pick] = true
				}
			}
			return time.Now().After(until)
		},
		func() bool { stop(syscall.SIGTERM); return true },
		ended,
		func() bool {
			folders := []string{folder}
			if stream != "" {
				sound, ok := other.Copy(stream)
				if !ok {
					return false
				}
				folders, last = sound.Folders, sound.Last
			}
			for _, folder := range folders {
				expect.NoError(s.t, os.RemoveAll(filepath.Join(n.Store, folder)))
			}
			m.restart()
			return true
		},
		// Until then, the next fault could be to a second copy.
		func() bool {
			if stream == "" {
				return true
			}
			replaced, ok := n.Copy(stream)
			sound, _ := other.Copy(stream)
			return ok && replaced.Last >= last && replaced.Lacks == sound.Lacks
		},
	}
	return func() bool {
		for len(stages) > 0 && stages[0]() {
			stages = stages[1:]
		}
		return len(stages) == 0
	}
}

// chooseFile mostly takes a file of a stream's records, and otherwise any of a stream or of a Raft group.
func (s *injector) chooseFile(rng *rand.Rand, store string) string {
	records := rng.IntN(4) > 0
	byFolder := map[string][]string{}
	var folders []string
	expect.NoError(s.t, fs.WalkDir(os.DirFS(store), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		parts := strings.Split(path, "/")
		if err != nil || entry.IsDir() || info.Size() == 0 || len(parts) < 5 || records && (parts[2] != "streams" || filepath.Ext(path) != ".blk") {
			return err
		}
		if byFolder[parts[3]] == nil {
			folders = append(folders, parts[3])
		}
		byFolder[parts[3]] = append(byFolder[parts[3]], path)
		return nil
	}))
	files := byFolder[folders[rng.IntN(len(folders))]]
	return files[rng.IntN(len(files))]
}

func (s *injector) damageFile(rng *rand.Rand, how action, path string) {
	content, err := os.ReadFile(path)
	expect.NoError(s.t, err)
	switch at := rng.IntN(len(content)); how {
	case flipBit:
		content[at] ^= 1 << rng.IntN(8)
		err = os.WriteFile(path, content, 0o600)
	case truncate:
		err = os.Truncate(path, int64(at))
	default:
		err = os.Remove(path)
	}
	expect.NoError(s.t, err)
}
