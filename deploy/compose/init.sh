#!/bin/sh
# Creates the log, or else updates its schema, and leaves its public key for the witness: init.sh LOG_TRUST_FILE
set -eu

if [ -e "$HOLDFAST_DATA/log.key" ]; then
  holdfast migrate --runtime-role holdfast_serve
else
  holdfast init --runtime-role holdfast_serve
fi

# Moved, so that "serve" writes a new one that demands the witness.
[ -s "$1" ] || mv "$HOLDFAST_DATA/trust.txt" "$1"
