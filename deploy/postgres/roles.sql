-- Makes the database "holdfast", its owner "holdfast_owner", and the role "holdfast_serve" that serves the log.
-- Run it with psql as a role that may create roles and databases. It reads the two passwords from the files that
-- OWNER_PASSWORD_FILE and RUNTIME_PASSWORD_FILE name. Run again, it only sets them.
\set ON_ERROR_STOP on
\set owner_password `tr -d '\r' < "$OWNER_PASSWORD_FILE"`
\set runtime_password `tr -d '\r' < "$RUNTIME_PASSWORD_FILE"`

-- psql takes a file that it cannot read for an empty one, and Postgres an empty password for none.
SELECT :'owner_password' = '' OR :'runtime_password' = '' AS missing \gset
\if :missing
DO $$ BEGIN RAISE 'OWNER_PASSWORD_FILE and RUNTIME_PASSWORD_FILE must each name a file that holds a password'; END $$;
\endif

SELECT format('CREATE ROLE %I LOGIN', name)
FROM unnest(ARRAY['holdfast_owner', 'holdfast_serve']) AS name
WHERE to_regrole(name) IS NULL \gexec

ALTER ROLE holdfast_owner PASSWORD :'owner_password';
ALTER ROLE holdfast_serve PASSWORD :'runtime_password';

-- A managed server's administrator is no superuser, and may give a database only to a role that it belongs to.
SELECT 'GRANT holdfast_owner TO CURRENT_USER'
WHERE NOT pg_has_role('holdfast_owner', 'USAGE') \gexec

SELECT 'CREATE DATABASE holdfast OWNER holdfast_owner'
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'holdfast') \gexec

REVOKE ALL ON DATABASE holdfast FROM PUBLIC;
GRANT CONNECT ON DATABASE holdfast TO holdfast_serve;
