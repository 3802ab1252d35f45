package main

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const eventsBetweenMarks = 10

// Where a client is in the run that it records. The zero value is before a run.
type step struct {
	run      int64 // Named after the submission that began it.
	marks    int   // How many the log has taken.
	previous int64 // The index of the last of them.
}

// Gives the run's next mark, or after the last of them its seal.
func (s *step) request(p *plan, head string, space *scratch, n int64) []byte {
	if s.marks == 0 {
		s.run = n
	}
	b := p.Series.appendRun(append(space.body[:0], `{"run":"`...), s.run)
	b = append(b, `",`...)
	if s.marks < p.Marks {
		b = append(strconv.AppendInt(append(b, `"events":`...), s.events(), 10), ',')
	}
	space.body = append(p.Series.appendRoot(append(b, `"root":"`...), n), `"}`...)
	return space.post(head)
}

func (s *step) events() int64 { return int64(s.marks) * eventsBetweenMarks }

// Moves on, given the reply that took the last request.
func (s *step) advance(p *plan, reply []byte) {
	if s.marks == p.Marks {
		*s = step{}
		return
	}
	s.marks++
	s.previous = indexIn(reply)
}

var indexMember = []byte(`"index":`)

// Parsing every reply as JSON would take the servers' CPU. A wrong reading fails the check of the next entry.
func indexIn(reply []byte) (index int64) {
	_, rest, _ := bytes.Cut(reply, indexMember)
	for _, digit := range rest {
		if digit < '0' || digit > '9' {
			break
		}
		index = 10*index + int64(digit-'0')
	}
	return index
}

// The lines of the entry from `run` to `root`.
func (s *step) claim(p *plan, n int64) string {
	events := ""
	if s.marks < p.Marks {
		events = fmt.Sprintf("events %d\n", s.events())
	}
	return fmt.Sprintf("run %s\n%sroot %s\n", p.Series.appendRun(nil, s.run), events, p.Series.appendRoot(nil, n))
}

func (s *step) checkPrevious(entry string) error {
	if s.marks == 0 && strings.Contains(entry, "\nprevious ") {
		return errors.New("a run's first entry has a previous")
	}
	if s.marks > 0 && !strings.Contains(entry, fmt.Sprintf("\nprevious %d\n", s.previous)) {
		return errors.New("its previous is not the run's last mark")
	}
	return nil
}
