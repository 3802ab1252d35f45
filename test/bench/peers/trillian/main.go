// Trillian on Postgres, behind the benchmark's front.
//
// Its log server and signer run inside this process, which saves it gRPC, and leaves out its own programs' listeners,
// metrics, quotas and elections. The signer is woken by a new leaf, which is sooner than any interval.
package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/trillian"
	"github.com/google/trillian/extension"
	"github.com/google/trillian/log"
	"github.com/google/trillian/monitoring"
	"github.com/google/trillian/quota"
	"github.com/google/trillian/server"
	"github.com/google/trillian/storage"
	"github.com/google/trillian/storage/postgresql"
	"github.com/google/trillian/trees"
	"github.com/google/trillian/types"
	"github.com/google/trillian/util/clock"
	"golang.org/x/mod/sumdb/note"
	"google.golang.org/protobuf/types/known/durationpb"

	"holdfast/bench/peers/front"
)

// More than there are clients, so that a pass takes all that waits.
const batchSize = 2048

type settings struct {
	DatabaseURL string
	Connections int
	IntervalMs  time.Duration // The least time from one pass of the signer to the next.
}

type sequenced struct {
	index, size int64
	checkpoint  string
}

type peer struct {
	settings
	ctx     context.Context
	id      int64
	waiting sync.Map // From an entry's text to a channel of sequenced.
	queued  chan struct{}
}

func main() {
	p := &peer{queued: make(chan struct{}, 1)}
	signer, key := front.Start(&p.settings)

	// The signer has a pool of its own, as it would in its own process.
	serving, signing := p.registry(p.Connections), p.registry(2)
	tree := front.Must(storage.CreateTree(context.Background(), serving.AdminStorage, &trillian.Tree{
		TreeState:       trillian.TreeState_ACTIVE,
		TreeType:        trillian.TreeType_LOG,
		MaxRootDuration: durationpb.New(0),
	}))
	// With the tree in the context, no call has to read it from the database first.
	p.id, p.ctx = tree.TreeId, trees.NewContext(context.Background(), tree)
	api := server.NewTrillianLogRPCServer(serving, clock.System)
	front.Must(api.InitLog(p.ctx, &trillian.InitLogRequest{LogId: p.id}))

	go p.sequence(signing, signer)
	front.Serve(front.Log{Key: key, Prove: func(entry []byte) (front.Anchor, error) { return p.prove(api, entry) }})
}

func (p *peer) registry(connections int) extension.Registry {
	db := front.Must(postgresql.OpenDB(fmt.Sprintf("%s&pool_max_conns=%d", p.DatabaseURL, connections)))
	return extension.Registry{
		AdminStorage:  postgresql.NewAdminStorage(db),
		LogStorage:    postgresql.NewLogStorage(db, monitoring.InertMetricFactory{}),
		QuotaManager:  quota.Noop(),
		MetricFactory: monitoring.InertMetricFactory{},
	}
}

func (p *peer) wakeSigner() {
	select {
	case p.queued <- struct{}{}:
	default:
	}
}

// After each pass, one read tells every waiting client its index, so that none has to poll.
func (p *peer) sequence(registry extension.Registry, signer note.Signer) {
	sequencer := log.NewSequencerManager(registry, 0)
	api := server.NewTrillianLogRPCServer(registry, clock.System)
	pass := &log.OperationInfo{Registry: registry, BatchSize: batchSize, TimeSource: clock.System}
	var size int64
	for range p.queued {
		next := time.Now().Add(p.IntervalMs * time.Millisecond)
		count := front.Must(sequencer.ExecutePass(p.ctx, p.id, pass))
		if count == batchSize {
			p.wakeSigner()
		}
		if count == 0 {
			continue
		}
		read := front.Must(api.GetLeavesByRange(p.ctx, &trillian.GetLeavesByRangeRequest{LogId: p.id, StartIndex: size, Count: int64(count)}))
		var root types.LogRootV1
		front.Check(root.UnmarshalBinary(read.SignedLogRoot.LogRoot))
		size = int64(root.TreeSize)
		// Trillian leaves signing to the program in front of it.
		text := fmt.Sprintf("%s\n%d\n%s\n", front.Origin, size, base64.StdEncoding.EncodeToString(root.RootHash))
		checkpoint := string(front.Must(note.Sign(&note.Note{Text: text}, signer)))
		for _, leaf := range read.Leaves {
			if client, ok := p.waiting.Load(string(leaf.LeafValue)); ok {
				client.(chan sequenced) <- sequenced{leaf.LeafIndex, size, checkpoint}
			}
		}
		time.Sleep(time.Until(next))
	}
}

func (p *peer) prove(api *server.TrillianLogRPCServer, entry []byte) (front.Anchor, error) {
	done := make(chan sequenced, 1)
	p.waiting.Store(string(entry), done)
	defer p.waiting.Delete(string(entry))

	queued, err := api.QueueLeaf(p.ctx, &trillian.QueueLeafRequest{LogId: p.id, Leaf: &trillian.LogLeaf{LeafValue: entry}})
	if err != nil {
		return front.Anchor{}, err
	}
	if status := queued.QueuedLeaf.Status; status.GetCode() != 0 {
		return front.Anchor{}, errors.New(status.Message)
	}
	p.wakeSigner()
	at := <-done
	proved, err := api.GetInclusionProof(p.ctx, &trillian.GetInclusionProofRequest{LogId: p.id, LeafIndex: at.index, TreeSize: at.size})
	return front.Anchor{Index: uint64(at.index), Entry: string(entry), Inclusion: proved.GetProof().GetHashes(), Checkpoint: at.checkpoint}, err
}
