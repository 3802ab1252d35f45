package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

// As much of HTTP/1.1 as the systems under test speak: every reply states its length.
type connection struct {
	net.Conn
	reader *bufio.Reader
	body   []byte
}

var contentLength = []byte("content-length:")

func dial(address netip.AddrPort) *connection {
	c, err := net.DialTimeout("tcp", address.String(), patience)
	if err != nil {
		log.Fatal(err)
	}
	opened := &connection{Conn: c, reader: bufio.NewReader(c)}
	// Any reply shows that the server has accepted it. A busy Node is slow to accept, and would see fewer clients.
	c.SetDeadline(time.Now().Add(patience))
	if _, _, err := opened.roundTrip([]byte("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")); err != nil {
		log.Fatal(err)
	}
	c.SetDeadline(time.Time{})
	return opened
}

// The body is valid until the next call.
func (c *connection) roundTrip(request []byte) (status int, body []byte, err error) {
	if _, err = c.Write(request); err != nil {
		return 0, nil, err
	}
	length := -1
	for {
		line, err := c.reader.ReadSlice('\n')
		if err != nil {
			return 0, nil, err
		}
		if len(line) <= len("\r\n") {
			break
		}
		if n := len(contentLength); status == 0 && len(line) > len("HTTP/1.1 200") {
			status, err = strconv.Atoi(string(line[9:12]))
		} else if len(line) > n && bytes.EqualFold(line[:n], contentLength) {
			length, err = strconv.Atoi(string(bytes.TrimSpace(line[n:])))
		}
		if err != nil {
			return 0, nil, err
		}
	}
	if length < 0 {
		return 0, nil, errors.New("the reply has no Content-Length")
	}
	c.body = slices.Grow(c.body[:0], length)[:length]
	_, err = io.ReadFull(c.reader, c.body)
	return status, c.body, err
}
