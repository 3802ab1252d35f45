#!/bin/sh
# Writes a random password to each of the given files that has none.
set -eu

for file; do
  [ ! -s "$file" ] || continue
  node -p 'crypto.randomBytes(32).toString("hex")' >"$file.new"
  # Its readers are different users. What keeps it secret is that only they mount its volume.
  chmod 644 "$file.new"
  sync "$file.new"
  mv "$file.new" "$file"
done
