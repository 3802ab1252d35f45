package main

import (
	"log"

	flog "github.com/transparency-dev/formats/log"
	fnote "github.com/transparency-dev/formats/note"
	"github.com/transparency-dev/formats/proof"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type openRequest struct {
	Text      string
	Log       string
	Witnesses []string
}

type opened struct {
	Origin string `json:"origin"`
	Size   uint64 `json:"size"`
	Hash   []byte `json:"hash"`
	// The time of each verified cosignature, by its key's name.
	Cosigned map[string]int64 `json:"cosigned"`
}

func openCheckpoint(request openRequest) any {
	return open([]byte(request.Text), request)
}

func openReceipt(request openRequest) any {
	var receipt proof.TLogProof
	check(receipt.Unmarshal([]byte(request.Text)))
	checkpoint := open(receipt.Checkpoint, request)
	var path tlog.RecordProof
	for _, hash := range receipt.Hashes {
		path = append(path, hash)
	}
	leaf := tlog.RecordHash(receipt.ExtraData)
	check(tlog.CheckRecord(path, int64(checkpoint.Size), tlog.Hash(checkpoint.Hash), int64(receipt.Index), leaf))
	return map[string]any{
		"index":     receipt.Index,
		"entry":     string(receipt.ExtraData),
		"cosigned":  checkpoint.Cosigned,
		"reprinted": string(receipt.Marshal()),
	}
}

func open(signed []byte, request openRequest) opened {
	logKey := must(note.NewVerifier(request.Log))
	var witnesses []note.Verifier
	for _, vkey := range request.Witnesses {
		witnesses = append(witnesses, must(fnote.NewVerifierForCosignatureV1(vkey)))
	}
	checkpoint, _, verified, err := flog.ParseCheckpoint(signed, logKey.Name(), logKey, witnesses...)
	check(err)
	cosigned := map[string]int64{}
	for _, signature := range verified.Sigs {
		if signature.Name != logKey.Name() {
			cosigned[signature.Name] = must(fnote.CoSigV1Timestamp(signature)).Unix()
		}
	}
	if len(cosigned) != len(witnesses) {
		log.Fatalf("%d of %d witnesses cosigned", len(cosigned), len(witnesses))
	}
	return opened{checkpoint.Origin, checkpoint.Size, checkpoint.Hash, cosigned}
}
