-- A fencing token is the id of a run of Redis, with a suffix while one worker recovers that run. It
-- lapses when Redis is wiped, restarted or replaced, and so may have lost what its holder knows.
local function holds(stored, token)
  return redis.call("GET", stored) == token
    and redis.call("INFO", "server"):find(token:match("%x+"), 1, true) ~= nil
end
