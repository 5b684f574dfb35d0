# Pays a day's allowance. The record and the payment commit together.
set -e
psql -X -q --single-transaction -f - -v ON_ERROR_STOP=1 -v day="$1" <<'SQL'
INSERT INTO paid_days VALUES (:'day') ON CONFLICT DO NOTHING;
\if :ROW_COUNT
  UPDATE account SET cents = cents + 50;
\endif
SQL
