-- KEYS: leases. ARGV: the owner of each. The counter stays.
local freed = 0
for i, lease in ipairs(KEYS) do
  if redis.call('HGET', lease, 'owner') == ARGV[i] then
    freed = freed + redis.call('DEL', lease)
  end
end
return tostring(freed)
