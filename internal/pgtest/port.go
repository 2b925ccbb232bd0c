package pgtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// Systems hand out ports from 32768 up, to any listener or connection that asks. These they leave alone.
const firstPort, ports = 20000, 10000

// reserved keeps the collector from closing the sockets that reserve ports.
var reserved sync.Map

// FreePort returns a loopback port that stays free while its server is installed, or stopped. No other call gets it, in
// any process, until this one ends: the UDP port of the same number serves as the lock.
func FreePort() (port int, err error) {
	start := rand.IntN(ports)
	for i := range ports {
		port = firstPort + (start+i)%ports
		if err = reserve(fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, nil
		}
	}
	return 0, err
}

func reserve(address string) error {
	lock, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	reserved.Store(address, lock)
	l, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return l.Close()
}
