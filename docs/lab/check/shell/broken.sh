# Pays a day's allowance. Recording the day first keeps it from being paid twice.
set -e
psql -X -q -v ON_ERROR_STOP=1 -v day="$1" <<'SQL'
INSERT INTO paid_days VALUES (:'day') ON CONFLICT DO NOTHING;
\if :ROW_COUNT
  UPDATE account SET cents = cents + 50;
\endif
SQL
