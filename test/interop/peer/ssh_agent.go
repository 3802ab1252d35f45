package main

import (
	"crypto/ed25519"
	"net"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// sshAgent holds a new key for litewitness, which takes its key in no other way. It runs until it is killed.
func sshAgent(request struct{ Socket string }) any {
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	keyring := agent.NewKeyring()
	check(keyring.Add(agent.AddedKey{PrivateKey: private}))
	listener := must(net.Listen("unix", request.Socket))
	reply(ssh.FingerprintSHA256(must(ssh.NewPublicKey(public))))
	for {
		go agent.ServeAgent(keyring, must(listener.Accept()))
	}
}
