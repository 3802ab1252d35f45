// Package front gives a peer Holdfast's two writing routes, so that one generator drives them all.
// It does less than Holdfast: no authentication, no validation, no rule of one run, one root.
package front

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strconv"

	"golang.org/x/mod/sumdb/note"
)

const Origin = "peer.example/bench"

type Anchor struct {
	Index      uint64   `json:"index"`
	Entry      string   `json:"entry"`
	Inclusion  [][]byte `json:"inclusion"`
	Checkpoint string   `json:"checkpoint"`
}

type Log struct {
	Key string
	// Returns once the entry is durable and can be proved.
	Prove func(entry []byte) (Anchor, error)
	// Optional. Returns the entries' indexes once they are durable, with no proofs.
	AddAll func(entries [][]byte) ([]uint64, error)
}

type submission struct{ Run, Root string }

// As long as Holdfast's. The time is fixed, so that the peer's own search for duplicates would find a repeat.
func (s submission) entry() []byte {
	return []byte("holdfast/entry/v1\ntime 1798214400123\nrecorder local\nrun " + s.Run + "\nroot " + s.Root + "\n")
}

func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Start reads the program's one argument, in JSON, into settings, and makes the log's key.
func Start(settings any) (signer note.Signer, key string) {
	if len(os.Args) != 2 {
		log.Fatalf("usage: %s <settings in JSON>", os.Args[0])
	}
	Check(json.Unmarshal([]byte(os.Args[1]), settings))
	// Memory for speed.
	debug.SetGCPercent(800)
	secret, key, err := note.GenerateKey(rand.Reader, Origin)
	Check(err)
	return Must(note.NewSigner(secret)), key
}

// Serve listens on a loopback port, prints its URL and the key, and does not return.
func Serve(l Log) {
	// Not the default mux, on which libraries put their debugging pages.
	mux := http.NewServeMux()
	route(mux, "POST /roots", http.StatusCreated, func(s submission) (any, error) { return l.Prove(s.entry()) })
	if l.AddAll != nil {
		route(mux, "POST /roots/batch", http.StatusOK, l.addBatch)
	}
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	Check(json.NewEncoder(os.Stdout).Encode(map[string]string{"url": "http://" + listener.Addr().String(), "key": l.Key}))
	log.Fatal(http.Serve(listener, mux))
}

func (l Log) addBatch(batch struct{ Roots []submission }) (any, error) {
	entries := make([][]byte, len(batch.Roots))
	for i, s := range batch.Roots {
		entries[i] = s.entry()
	}
	indexes, err := l.AddAll(entries)
	type result struct {
		Status int    `json:"status"`
		Index  uint64 `json:"index"`
	}
	results := make([]result, len(indexes))
	for i, index := range indexes {
		results[i] = result{http.StatusCreated, index}
	}
	return map[string]any{"results": results}, err
}

func route[Request any](mux *http.ServeMux, pattern string, status int, answer func(Request) (any, error)) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &request) != nil {
			http.Error(w, "the body is not the JSON of this route", http.StatusBadRequest)
			return
		}
		reply, err := answer(request)
		if err != nil {
			log.Print(err)
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		body := Must(json.Marshal(reply))
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(status)
		w.Write(body)
	})
}
