package bustest

import (
	"math/rand/v2"
	"net"
	"testing"
)

// Linux and macOS give ports from 32768 up to outgoing connections and to listeners on
// port 0, so one of those could be gone again before a server binds it.
const firstPort, lastPort = 20000, 32767

// FreePort returns a TCP port of loopback for a server that can't choose its own.
// Until the test ends, no test in any process is given it again: the UDP port of the
// same number is held as its lock.
func FreePort(t testing.TB) int {
	t.Helper()
	var err error
	for range 100 {
		port := firstPort + rand.IntN(lastPort-firstPort+1)
		if err = reserve(t, port); err == nil {
			return port
		}
	}
	t.Fatalf("no free port from %d to %d: %v", firstPort, lastPort, err)
	return 0
}

func reserve(t testing.TB, port int) error {
	loopback := net.IPv4(127, 0, 0, 1)
	lock, err := net.ListenUDP("udp", &net.UDPAddr{IP: loopback, Port: port})
	if err != nil {
		return err
	}
	t.Cleanup(func() { _ = lock.Close() })
	probe, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback, Port: port})
	if err != nil {
		return err
	}
	return probe.Close()
}
