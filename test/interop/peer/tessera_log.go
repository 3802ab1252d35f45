package main

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"
)

type tesseraRequest struct {
	Folder, Secret, Witness, WitnessURL string
	Batches                             []int
}

// tesseraLog appends to a Tessera log that publishes only what the witness cosigns, and gives each batch's checkpoint.
func tesseraLog(request tesseraRequest) any {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	witness := must(tessera.NewWitness(request.Witness, must(url.Parse(request.WitnessURL))))
	options := tessera.NewAppendOptions().
		WithCheckpointSigner(must(note.NewSigner(request.Secret))).
		WithCheckpointInterval(100*time.Millisecond).
		WithBatching(256, 10*time.Millisecond).
		WithWitnesses(tessera.NewWitnessGroup(1, witness), nil)
	driver := must(posix.New(ctx, posix.Config{Path: request.Folder}))
	appender, shutdown, reader, err := tessera.NewAppender(ctx, driver, options)
	check(err)
	awaiter := tessera.NewPublicationAwaiter(ctx, reader.ReadCheckpoint, 10*time.Millisecond)

	var checkpoints []string
	for batch, count := range request.Batches {
		var last tessera.IndexFuture
		for i := range count {
			last = appender.Add(ctx, tessera.NewEntry(fmt.Appendf(nil, "entry %d of batch %d", i, batch)))
		}
		_, checkpoint, err := awaiter.Await(ctx, last)
		check(err)
		checkpoints = append(checkpoints, string(checkpoint))
	}
	check(shutdown(ctx))
	return checkpoints
}
