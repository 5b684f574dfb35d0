-- KEYS: lease. ARGV: owner, TTL in ms.
if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then
  return false
end
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return 'OK'
