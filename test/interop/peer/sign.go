package main

import (
	"crypto/rand"

	fnote "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// sign has a new log key and a new witness key of each type sign the text.
func sign(request struct{ Origin, Text string }) any {
	logSecret, logKey, err := note.GenerateKey(rand.Reader, request.Origin)
	check(err)
	classicSecret, classicKey, err := note.GenerateKey(rand.Reader, "go.example/ed25519")
	check(err)
	quantumSecret, quantumKey, err := fnote.GenerateMLDSAKey("go.example/ml-dsa-44")
	check(err)
	signed := must(note.Sign(
		&note.Note{Text: request.Text},
		must(note.NewSigner(logSecret)),
		must(fnote.NewSignerForCosignatureV1(classicSecret)),
		must(fnote.NewSignerForCosignatureV1(quantumSecret)),
	))
	return map[string]string{
		"note":        string(signed),
		"log":         logKey,
		"ed25519":     must(fnote.VKeyToCosignatureV1(classicKey)),
		"mlDsa":       quantumKey,
		"mlDsaSecret": quantumSecret,
	}
}
