-- A warrant is the id of a run of Redis, followed by a token while one worker vets that run. It
-- lapses when Redis is wiped, restarted or replaced, and so may have lost what its holder knows.
local function holds(vetted, warrant)
  return redis.call("GET", vetted) == warrant
    and redis.call("INFO", "server"):find(warrant:match("%x+"), 1, true) ~= nil
end
