-- KEYS and ARGV: those of acquire.lua, then those of lead.lua. Both files come before this one, as functions.
if not lead({KEYS[3]}, {ARGV[3], ARGV[4]}) then
  return 'contended'
end
return acquire(KEYS, ARGV)
