#!lua flags=allow-oom,no-cluster
-- Runs some commands together, even if Redis is out of memory. Returns whether it did.
--
-- KEYS: fencing_token
-- ARGV: a fencing token that must hold, or nothing; the commands as JSON
if ARGV[1] ~= "" and not holds(KEYS[1], ARGV[1]) then
  return false
end
for _, command in ipairs(cjson.decode(ARGV[2])) do
  redis.call(unpack(command))
end
return true
