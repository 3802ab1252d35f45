#!/bin/sh
# Runs a file of SQL as the superuser: roles.sh URL FILE
set -eu

PGPASSWORD=$(cat "$SUPERUSER_PASSWORD_FILE")
export PGPASSWORD
exec psql --no-psqlrc --quiet --dbname "$1" --file "$2"
