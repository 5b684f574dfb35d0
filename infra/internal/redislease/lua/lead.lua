-- KEYS: lease. ARGV: owner, TTL in ms.
-- Re-entrant, because a client repeats a call whose reply was lost.
local holder = redis.call('HGET', KEYS[1], 'owner')
if holder and holder ~= ARGV[1] then
  return false
end
redis.call('HSET', KEYS[1], 'owner', ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return 'OK'
