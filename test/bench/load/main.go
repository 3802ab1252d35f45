// The load generator for every system in the benchmark: a closed loop over raw keep-alive connections.
//
// Its argument is a plan in JSON. It prints "start" and "stop" around the measured window, then a report in JSON.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A reply that takes longer than this after the window has closed is a failure.
const patience = 60 * time.Second

type plan struct {
	Addresses []netip.AddrPort // The clients take these in turn.
	Balanced  bool             // The requests take them in turn instead, as behind a round-robin balancer.
	Clients   int
	Warmup    float64 // In seconds.
	Seconds   float64
	Requests  int64 // It ends at this count or after Seconds, whichever comes first.
	Token     string
	Key       string // The log's verifier key. Without one, no reply is verified.
	Proofless bool   // The replies hold no proofs.
	Series    series
	First     int64 // The number of the first submission in the series.
	Batch     int   // Roots a request; 0 for the route that takes one.
	Marks     int   // Each client records one run at a time: so many marks, then a seal.
	Signer    *signer
	Lookup    *lookup
}

type report struct {
	Entries  int            `json:"entries"`
	Seconds  float64        `json:"seconds"`
	CPU      float64        `json:"cpuSeconds"` // The generator's own.
	P50      float64        `json:"p50"`
	P99      float64        `json:"p99"`
	Verified int            `json:"verified"`
	Failures map[string]int `json:"failures"`
}

type run struct {
	plan
	requests  requests
	next      atomic.Int64
	measuring atomic.Bool
	stopped   atomic.Bool

	mutex     sync.Mutex
	latencies []time.Duration
	samples   reservoir
	report    report
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: load <plan in JSON>")
	}
	r := &run{report: report{Failures: map[string]int{}}}
	if err := json.Unmarshal([]byte(os.Args[1]), &r.plan); err != nil {
		log.Fatalf("the plan is not valid: %v", err)
	}
	if len(r.Addresses) == 0 || r.Clients < 1 || r.Seconds <= 0 || r.Requests < 1 {
		log.Fatal("the plan needs addresses, clients, seconds and requests")
	}
	if r.Marks > 0 && (r.Batch > 0 || r.Signer != nil || r.Lookup != nil || r.Series.Manifest) {
		log.Fatal("marks do not go with batches, a signer, lookups or manifests")
	}
	for _, address := range r.Addresses {
		if !address.Addr().IsLoopback() {
			log.Fatalf("%s is not a loopback address", address)
		}
	}
	r.requests = newRequests(&r.plan)

	// The servers need the cores, and idle Go threads would spin on them.
	runtime.GOMAXPROCS(1)
	r.measure()
	r.finishReport()
	if err := json.NewEncoder(os.Stdout).Encode(r.report); err != nil {
		log.Fatal(err)
	}
}

func (r *run) measure() {
	connections := make([][]*connection, r.Clients)
	for i := range connections {
		addresses := r.Addresses
		if !r.Balanced {
			addresses = addresses[i%len(addresses):][:1]
		}
		for _, address := range addresses {
			connections[i] = append(connections[i], dial(address))
		}
	}
	var clients sync.WaitGroup
	r.measuring.Store(r.Warmup == 0)
	for _, own := range connections {
		clients.Go(func() { r.client(own) })
	}
	done := make(chan struct{})
	go func() { clients.Wait(); close(done) }()
	wait := func(seconds float64) {
		select {
		case <-done:
		case <-time.After(time.Duration(seconds * float64(time.Second))):
		}
	}

	wait(r.Warmup)
	fmt.Println("start")
	started, used := time.Now(), cpuTime()
	r.measuring.Store(true)
	wait(r.Seconds)
	r.measuring.Store(false)
	r.report.Seconds, r.report.CPU = time.Since(started).Seconds(), (cpuTime() - used).Seconds()
	fmt.Println("stop")

	r.stopped.Store(true)
	for _, c := range slices.Concat(connections...) {
		c.SetDeadline(time.Now().Add(patience))
	}
	<-done
}

func (r *run) client(connections []*connection) {
	for _, c := range connections {
		defer c.Close()
	}
	var space scratch
	for !r.stopped.Load() {
		number := r.next.Add(1) - 1
		if number >= r.Requests {
			return
		}
		request, first := r.requests(&space, number)
		c := connections[number%int64(len(connections))]
		sent := time.Now()
		status, body, err := c.roundTrip(request)
		latency := time.Since(sent)

		r.mutex.Lock()
		if err != nil {
			r.report.Failures["connection lost"]++
			r.mutex.Unlock()
			return
		}
		succeeded := r.succeeded(status, body)
		if succeeded && r.measuring.Load() {
			r.report.Entries += max(r.Batch, 1)
			r.latencies = append(r.latencies, latency)
			r.samples.offer(sample{first, space.step, body}, r.Batch > 0)
		}
		r.mutex.Unlock()
		if succeeded && r.Marks > 0 {
			space.step.advance(&r.plan, body)
		}
	}
}

func (r *run) finishReport() {
	slices.Sort(r.latencies)
	r.report.P50, r.report.P99 = quantile(r.latencies, 0.5), quantile(r.latencies, 0.99)
	if r.Key == "" || r.Proofless {
		return
	}
	for _, s := range r.samples.kept {
		proofs, err := verify(&r.plan, s)
		r.report.Verified += proofs
		if err != nil {
			r.report.Failures["false proof: "+err.Error()]++
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// By nearest rank, in milliseconds.
func quantile(sorted []time.Duration, q float64) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[int(math.Ceil(q*float64(len(sorted))))-1].Seconds() * 1000
}
