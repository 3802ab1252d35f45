// Command peer puts other projects' transparency-log code behind a command line, for the tests beside it.
// Each command reads one JSON request from its argument, and prints one JSON reply.
package main

import (
	"encoding/json"
	"log"
	"os"
)

var commands = map[string]func(request []byte) any{
	"open-checkpoint": command(openCheckpoint),
	"open-receipt":    command(openReceipt),
	"sign":            command(sign),
	"read-log":        command(readLog),
	"tessera-log":     command(tesseraLog),
	"ssh-agent":       command(sshAgent),
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 || commands[os.Args[1]] == nil {
		log.Fatal("usage: peer <command> <request as JSON>")
	}
	reply(commands[os.Args[1]]([]byte(os.Args[2])))
}

func command[Request any](run func(Request) any) func([]byte) any {
	return func(text []byte) any {
		var request Request
		check(json.Unmarshal(text, &request))
		return run(request)
	}
}

func reply(value any) {
	check(json.NewEncoder(os.Stdout).Encode(value))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[Value any](value Value, err error) Value {
	check(err)
	return value
}
