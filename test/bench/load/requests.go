package main

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
)

// Numbered submissions. Each follows from the name and its number, so a later run can look it up.
type series struct {
	Name       string
	SharedSize int  // How many leading bytes all the roots share: 32 makes them one root.
	Manifest   bool // Each seal has its own.
	RandomRuns bool // Run names in no order, where they otherwise count up.
}

type signer struct {
	Recorder string
	Origin   string
	Seed     []byte
}

// GET /proof/:root for random ones among the first Count submissions of the series.
type lookup struct {
	Count    int64
	Recorder string
	Run      bool
	Manifest bool
}

// What a client keeps from one request to the next.
type scratch struct {
	body, request []byte
	step          step
}

// Puts the body after a head that lacks only its length.
func (s *scratch) post(head string) []byte {
	b := strconv.AppendInt(append(s.request[:0], head...), int64(len(s.body)), 10)
	s.request = append(append(b, "\r\n\r\n"...), s.body...)
	return s.request
}

// Gives a request, and the number of the first submission that it concerns.
type requests func(space *scratch, number int64) ([]byte, int64)

func (s *series) digest(kind byte, n int64) [32]byte {
	var space [64]byte
	return sha256.Sum256(binary.BigEndian.AppendUint64(append(append(space[:0], kind), s.Name...), uint64(n)))
}

func (s *series) appendRoot(b []byte, n int64) []byte {
	root := s.digest('r', n)
	if s.SharedSize > 0 {
		shared := s.digest('r', -1)
		copy(root[:s.SharedSize], shared[:])
	}
	return hex.AppendEncode(b, root[:])
}

func (s *series) appendManifest(b []byte, n int64) []byte {
	manifest := s.digest('m', n)
	return hex.AppendEncode(b, manifest[:])
}

func (s *series) appendRun(b []byte, n int64) []byte {
	b = append(append(b, s.Name...), '/')
	if s.RandomRuns {
		id := s.digest('n', n)
		return hex.AppendEncode(b, id[:8])
	}
	return strconv.AppendInt(b, 100_000_000+n, 10)
}

// The lines of an entry from `run` to `manifest`.
func (s *series) claim(n int64) string {
	lines := fmt.Sprintf("run %s\nroot %s\n", s.appendRun(nil, n), s.appendRoot(nil, n))
	if s.Manifest {
		lines += fmt.Sprintf("manifest %s\n", s.appendManifest(nil, n))
	}
	return lines
}

func newRequests(p *plan) requests {
	if p.Lookup != nil {
		return lookups(p)
	}
	if p.Signer == nil {
		return submissions(p, nil)
	}
	// Signing would take a good part of a core, so it is all done before the clock starts.
	build := submissions(p, ed25519.NewKeyFromSeed(p.Signer.Seed))
	built, firsts := make([][]byte, p.Requests), make([]int64, p.Requests)
	var workers sync.WaitGroup
	const count = 4
	for worker := range int64(count) {
		workers.Go(func() {
			for i := worker; i < p.Requests; i += count {
				built[i], firsts[i] = build(&scratch{}, i)
			}
		})
	}
	workers.Wait()
	return func(_ *scratch, number int64) ([]byte, int64) { return built[number], firsts[number] }
}

func submissions(p *plan, key ed25519.PrivateKey) requests {
	path, before, after := "/roots", "", ""
	if p.Batch > 0 {
		path, before, after = "/roots/batch", `{"roots":[`, "]}"
	}
	head := "POST " + path + " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
	if key == nil && p.Token != "" {
		head += "Authorization: Bearer " + p.Token + "\r\n"
	}
	head += "Content-Length: "
	size := int64(max(p.Batch, 1))

	return func(space *scratch, number int64) ([]byte, int64) {
		first := p.First + number*size
		if p.Marks > 0 {
			return space.step.request(p, head, space, first), first
		}
		b := append(space.body[:0], before...)
		for n := first; n < first+size; n++ {
			b = p.Series.appendRoot(append(b, `{"root":"`...), n)
			b = p.Series.appendRun(append(b, `","run":"`...), n)
			if p.Series.Manifest {
				b = p.Series.appendManifest(append(b, `","manifest":"`...), n)
			}
			if key != nil {
				b = appendSignature(b, p, key, n)
			}
			b = append(b, `"},`...)
		}
		space.body = append(b[:len(b)-1], after...)
		return space.post(head), first
	}
}

func appendSignature(b []byte, p *plan, key ed25519.PrivateKey, n int64) []byte {
	s := p.Signer
	statement := fmt.Appendf(nil, "holdfast/statement/v1\nlog %s\nrecorder %s\n%s", s.Origin, s.Recorder, p.Series.claim(n))
	b = fmt.Appendf(b, `","recorder":"%s","signature":"`, s.Recorder)
	return base64.StdEncoding.AppendEncode(b, slices.Concat(key.Public().(ed25519.PublicKey), ed25519.Sign(key, statement)))
}

func lookups(p *plan) requests {
	return func(space *scratch, _ int64) ([]byte, int64) {
		n := rand.Int64N(p.Lookup.Count)
		b := append(p.Series.appendRoot(append(space.request[:0], "GET /proof/"...), n), '?')
		if p.Lookup.Recorder != "" {
			b = append(append(append(b, "recorder="...), p.Lookup.Recorder...), '&')
		}
		if p.Lookup.Run {
			b = append(p.Series.appendRun(append(b, "run="...), n), '&')
		}
		if p.Lookup.Manifest {
			b = append(p.Series.appendManifest(append(b, "manifest="...), n), '&')
		}
		space.request = append(b[:len(b)-1], " HTTP/1.1\r\nHost: localhost\r\n\r\n"...)
		return space.request, n
	}
}
