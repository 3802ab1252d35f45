// Tessera on POSIX storage with its persistent antispam, behind the benchmark's front.
package main

import (
	"context"
	"math"
	"path/filepath"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	antispam "github.com/transparency-dev/tessera/storage/posix/antispam"

	"holdfast/bench/peers/front"
)

// The POSIX driver refuses anything shorter.
const checkpointInterval = 100 * time.Millisecond

func main() {
	var settings struct {
		Folder        string
		BatchSize     uint
		BatchAgeMs    time.Duration
		PollMs        time.Duration
		AntispamBatch uint
	}
	signer, key := front.Start(&settings)
	ctx := context.Background()

	driver := front.Must(posix.New(ctx, posix.Config{Path: filepath.Join(settings.Folder, "log")}))
	duplicates := front.Must(antispam.NewAntispam(ctx, filepath.Join(settings.Folder, "antispam"), antispam.AntispamOpts{
		MaxBatchSize: settings.AntispamBatch,
		// By default it refuses entries while its index is 2,048 behind. Here it may lag as far as it likes.
		PushbackThreshold: math.MaxInt32,
	}))
	appender, _, reader, err := tessera.NewAppender(ctx, driver, tessera.NewAppendOptions().
		WithCheckpointSigner(signer).
		WithCheckpointInterval(checkpointInterval).
		WithBatching(settings.BatchSize, settings.BatchAgeMs*time.Millisecond).
		WithAntispam(tessera.DefaultAntispamInMemorySize, duplicates))
	front.Check(err)
	awaiter := tessera.NewPublicationAwaiter(ctx, reader.ReadCheckpoint, settings.PollMs*time.Millisecond)
	proofs := prover{reader: reader}

	front.Serve(front.Log{
		Key: key,
		Prove: func(entry []byte) (front.Anchor, error) {
			added, checkpoint, err := awaiter.Await(ctx, appender.Add(ctx, tessera.NewEntry(entry)))
			if err != nil {
				return front.Anchor{}, err
			}
			inclusion, err := proofs.inclusion(added.Index, checkpoint)
			return front.Anchor{Index: added.Index, Entry: string(entry), Inclusion: inclusion, Checkpoint: string(checkpoint)}, err
		},
		AddAll: func(entries [][]byte) ([]uint64, error) {
			futures := make([]tessera.IndexFuture, len(entries))
			for i, entry := range entries {
				futures[i] = appender.Add(ctx, tessera.NewEntry(entry))
			}
			indexes := make([]uint64, len(entries))
			for i, future := range futures {
				added, err := future()
				if err != nil {
					return nil, err
				}
				indexes[i] = added.Index
			}
			return indexes, nil
		},
	})
}
