package main

import (
	"net"
	"slices"
	"time"
)

// delay forwards the connections to one address to another, and holds what passes for a while in each direction.
func delay(from, to string, by time.Duration) (stop func(), err error) {
	listener, err := net.Listen("tcp", from)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", to)
			if err != nil {
				_ = client.Close()
				continue
			}
			go forward(client, server, by)
			go forward(server, client, by)
		}
	}()
	return func() { _ = listener.Close() }, nil
}

func forward(from, to net.Conn, by time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	defer close(packets)
	go func() {
		defer to.Close()
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // the reader in the other direction finds a failure too
		}
	}()
	for buffer := make([]byte, 1<<16); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		packets <- packet{slices.Clone(buffer[:n]), time.Now().Add(by)}
	}
}
