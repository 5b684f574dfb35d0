-- KEYS: lease. ARGV: owner, TTL in ms.
-- First, so that a user who may not set a TTL fails before a lease is written.
-- It also gives a TTL to a lease that has none.
redis.call('PEXPIRE', KEYS[1], ARGV[2], 'NX')
-- Re-entrant, because a client repeats a call whose reply was lost.
local holder = redis.call('HGET', KEYS[1], 'owner')
if holder and holder ~= ARGV[1] then
  return false
end
redis.call('HSET', KEYS[1], 'owner', ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return 'OK'
