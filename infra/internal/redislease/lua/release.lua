-- KEYS: lease. ARGV: owner. The counter stays.
if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then
  return '0'
end
return tostring(redis.call('DEL', KEYS[1]))
