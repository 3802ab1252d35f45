// A TCP relay on loopback that holds every byte back for a fixed time, as a network of that length would.
//
// Its arguments are the address to relay to and the delay each way, such as 1.5ms. It prints its own URL in JSON.
package main

import (
	"bytes"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"time"
)

const (
	readSize = 64 << 10
	// Far more reads than fit in a delay, so only a receiver that has stopped reading holds the sender up.
	chunksInFlight = 4096
)

type chunk struct {
	data []byte
	due  time.Time
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: delay <address> <delay each way>")
	}
	target, err := netip.ParseAddrPort(os.Args[1])
	if err != nil || !target.Addr().IsLoopback() {
		log.Fatalf("%s is not a loopback address", os.Args[1])
	}
	delay, err := time.ParseDuration(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		log.Fatal(err)
	}
	// The servers need the cores, and idle Go threads would spin on them.
	runtime.GOMAXPROCS(1)
	fmt.Printf("{\"url\":\"tcp://%s\"}\n", listener.Addr())
	for {
		client, err := listener.AcceptTCP()
		if err != nil {
			log.Fatal(err)
		}
		go relay(client, target, delay)
	}
}

func relay(client *net.TCPConn, target netip.AddrPort, delay time.Duration) {
	defer client.Close()
	server, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(target))
	if err != nil {
		log.Print(err)
		return
	}
	defer server.Close()
	var directions sync.WaitGroup
	directions.Go(func() { deliver(server, receive(client, delay)) })
	directions.Go(func() { deliver(client, receive(server, delay)) })
	directions.Wait()
}

// Reads on while earlier chunks wait, so that their delays overlap and do not add up.
func receive(from *net.TCPConn, delay time.Duration) <-chan chunk {
	chunks := make(chan chunk, chunksInFlight)
	go func() {
		defer close(chunks)
		space := make([]byte, readSize)
		for {
			n, err := from.Read(space)
			if err != nil {
				return
			}
			chunks <- chunk{due: time.Now().Add(delay), data: bytes.Clone(space[:n])}
		}
	}()
	return chunks
}

func deliver(to *net.TCPConn, chunks <-chan chunk) {
	defer to.CloseWrite()
	timer := newTimer()
	defer timer.Close()
	for c := range chunks {
		timer.sleepUntil(c.due)
		// If the receiver has gone, the other direction ends too, and so tells the sender.
		to.Write(c.data)
	}
}
