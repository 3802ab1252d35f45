package main

import (
	"context"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/note"
)

// readLog gives every entry, each checked against the signed checkpoint by torchwood's client.
func readLog(request struct{ URL, Log string }) any {
	ctx := context.Background()
	fetcher := must(torchwood.NewTileFetcher(request.URL))
	signed := must(fetcher.ReadEndpoint(ctx, "checkpoint"))
	verified := must(note.Open(signed, note.VerifierList(must(note.NewVerifier(request.Log)))))
	tree := must(torchwood.ParseCheckpoint(verified.Text)).Tree
	client := must(torchwood.NewClient(fetcher))
	entries := []string{}
	// A pass stops short of a partial tile, unless that is all that is left.
	for int64(len(entries)) < tree.N {
		for _, entry := range client.Entries(ctx, tree, int64(len(entries))) {
			entries = append(entries, string(entry))
		}
		check(client.Err())
	}
	return entries
}
