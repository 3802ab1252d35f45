package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const (
	sampledReplies = 200
	sampledBatches = 4
)

var created = []byte(`"status":201`)

// Only a new entry counts: a repeat, 200, would be less work. Failures are counted in the warm-up too.
func (r *run) succeeded(status int, body []byte) bool {
	wanted := 201
	if r.Lookup != nil || r.Batch > 0 {
		wanted = 200
	}
	if status != wanted {
		r.report.Failures["status "+strconv.Itoa(status)]++
		return false
	}
	if r.Batch > 0 && bytes.Count(body, created) != r.Batch {
		r.report.Failures["batch with a refused root"]++
		return false
	}
	return true
}

type sample struct {
	first int64
	step  step
	body  []byte
}

// A uniform sample of the replies, kept to be verified once the clock has stopped.
type reservoir struct {
	seen int
	kept []sample
}

func (r *reservoir) offer(s sample, batch bool) {
	size := sampledReplies
	if batch {
		size = sampledBatches
	}
	r.seen++
	if len(r.kept) < size {
		s.body = bytes.Clone(s.body)
		r.kept = append(r.kept, s)
	} else if i := rand.IntN(r.seen); i < size {
		s.body = append(r.kept[i].body[:0], s.body...)
		r.kept[i] = s
	}
}

type anchor struct {
	Index     int64
	Entry     string
	Inclusion tlog.RecordProof
}

// Checks that each entry is the one asked about, and is proved into a checkpoint that the log signed.
func verify(p *plan, s sample) (proofs int, err error) {
	var reply struct {
		anchor
		Checkpoint string
		Results    []anchor
	}
	if err := json.Unmarshal(s.body, &reply); err != nil {
		return 0, err
	}
	tree, err := openCheckpoint(reply.Checkpoint, p.Key)
	if err != nil {
		return 0, err
	}
	if p.Batch == 0 {
		reply.Results = []anchor{reply.anchor}
	}
	for i, a := range reply.Results {
		n := s.first + int64(i)
		wanted := p.Series.claim(n)
		if l := p.Lookup; l != nil && !l.Run && !l.Manifest {
			wanted = fmt.Sprintf("root %s\n", p.Series.appendRoot(nil, n))
		}
		if p.Marks > 0 {
			wanted = s.step.claim(p, n)
			if err := s.step.checkPrevious(a.Entry); err != nil {
				return i, err
			}
		}
		if !strings.Contains(a.Entry, "\n"+wanted) {
			return i, errors.New("it is for another entry")
		}
		if err := tlog.CheckRecord(a.Inclusion, tree.N, tree.Hash, a.Index, tlog.RecordHash([]byte(a.Entry))); err != nil {
			return i, err
		}
	}
	return len(reply.Results), nil
}

func openCheckpoint(text, key string) (tree tlog.Tree, err error) {
	verifier, err := note.NewVerifier(key)
	if err != nil {
		return tree, err
	}
	opened, err := note.Open([]byte(text), note.VerifierList(verifier))
	if err != nil {
		return tree, err
	}
	// ParseTree knows only the origin of Go's own log.
	_, rest, _ := strings.Cut(opened.Text, "\n")
	return tlog.ParseTree([]byte("go.sum database tree\n" + rest))
}
