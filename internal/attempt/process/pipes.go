package process

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// pipes are this process's ends of a child's standard streams. Those of os/exec
// would make Wait depend on every descendant closing them.
type pipes struct{ stdin, stdout, stderr *os.File }

func startPiped(cmd *exec.Cmd, start func() error) (pipes, error) {
	inR, inW, inErr := os.Pipe()
	outR, outW, outErr := os.Pipe()
	errR, errW, errErr := os.Pipe()
	defer closeAll(inR, outW, errW)
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = inR, outW, errW
		err = start()
	}
	if err != nil {
		closeAll(inW, outR, errR)
		return pipes{}, err
	}
	return pipes{inW, outR, errR}, nil
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// sendInput ends the child's awaitStart, and sends it a line. The child need not read it: closing the
// pipe ends a blocked write.
func sendInput(pipe *os.File, line []byte) {
	defer closeAll(pipe)
	for _, part := range [][]byte{{'\n'}, line, {'\n'}} {
		if _, err := pipe.Write(part); err != nil {
			return
		}
	}
}

type readBuffer [64 << 10]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

// readPipe delivers all that is written to pipe before its end or its deadline.
func readPipe(pipe *os.File, deliver func([]byte)) {
	buf := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buf)
	for {
		n, err := pipe.Read(buf[:])
		if n > 0 {
			deliver(buf[:n])
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return
		}
	}
	// Past its deadline Read refuses even what is waiting. The descriptor never
	// blocks, and a pipe holds 1 MiB at most, so a live writer can't keep us here.
	conn, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Control(func(fd uintptr) {
		for left := 1 << 20; left > 0; {
			n, _ := syscall.Read(int(fd), buf[:])
			if n <= 0 {
				return
			}
			deliver(buf[:n])
			left -= n
		}
	})
}
