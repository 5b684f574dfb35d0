-- KEYS: lease, counter. ARGV: owner, the lease's TTL and the counter's, in ms.
redis.call('PEXPIRE', KEYS[1], ARGV[2], 'NX') -- as in lead.lua
local holder, token = unpack(redis.call('HMGET', KEYS[1], 'owner', 'token'))
if holder and holder ~= ARGV[1] then
  return false -- contended: no token is used
end
if not holder then
  -- An overflow raises here, before the lease is taken. The token is read back
  -- as a string, because Lua's numbers lose digits above 2^53.
  redis.call('INCR', KEYS[2])
  redis.call('PEXPIRE', KEYS[2], ARGV[3])
  token = redis.call('GET', KEYS[2])
  redis.call('HSET', KEYS[1], 'owner', ARGV[1], 'token', token)
end
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return token
