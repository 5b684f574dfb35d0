-- KEYS: lease, counter. ARGV: owner, floor, the counter's TTL in ms.
if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then
  return false
end
-- Decimal strings order by length first. The counter never goes down.
local counter, floor = redis.call('GET', KEYS[2]) or '0', ARGV[2]
if #counter < #floor or (#counter == #floor and counter < floor) then
  redis.call('SET', KEYS[2], floor)
end
redis.call('INCR', KEYS[2])
redis.call('PEXPIRE', KEYS[2], ARGV[3])
local token = redis.call('GET', KEYS[2])
redis.call('HSET', KEYS[1], 'token', token)
return token
