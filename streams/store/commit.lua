#!lua flags=no-cluster
-- Stores everything that one batch did, or nothing. Redis cannot roll a script back, so all
-- checks come before the first write; the line above makes it refuse up front when out of memory.
--
-- KEYS: owners, positions, head, lessons, counts, foretold, vetted, backup
-- ARGV: the plan as JSON, the lesson, the visitors' states end to end, then each lane's outbox entry
-- Returns the lesson's id, its predecessor's, the lessons' backlog in bytes and the longest outbox.
local owners, positions, head, lessons, counts, foretold, vetted, backup = unpack(KEYS)
local plan, lesson, states = cjson.decode(ARGV[1]), ARGV[2], ARGV[3]

if not holds(vetted, plan.warrant) then
  return false
end
for _, lane in ipairs(plan.lanes) do
  if redis.call("HGET", owners, lane.name) ~= plan.owner
    or (redis.call("HGET", positions, lane.name) or "") ~= lane.expected then
    return false
  end
end

local after = redis.call("GET", head) or "0-0"
local id = redis.call("XADD", lessons, "*", "after", after, "author", plan.owner, "lesson", lesson)
redis.call("SET", head, id)

local start, longest, backing_up = 1, 0, redis.call("EXISTS", backup) == 1
for number, lane in ipairs(plan.lanes) do
  redis.call("HSET", positions, lane.name, lane.position)
  for _, visitor in ipairs(lane.visitors) do
    local visitor_id, size, heard = unpack(visitor)
    local state = states:sub(start, start + size - 1)
    start = start + size
    if backing_up then -- a backup that is under way reads each state as it was when it began
      local key = lane.prefix .. visitor_id
      redis.call("HSETNX", backup, key, redis.call("GET", key) or "")
    end
    if size > 0 then
      redis.call("SET", lane.prefix .. visitor_id, state, "EX", plan.memory)
    else -- erased
      redis.call("DEL", lane.prefix .. visitor_id)
    end
    if heard == cjson.null then
      redis.call("ZREM", lane.active, visitor_id)
    else
      redis.call("ZADD", lane.active, heard, visitor_id)
    end
  end
  if ARGV[3 + number] ~= "" then
    redis.call("XADD", lane.outbox, id, "parcels", ARGV[3 + number])
    longest = math.max(longest, redis.call("XLEN", lane.outbox))
  end
end

for _, key in ipairs(plan.deleted) do
  redis.call("DEL", key)
end

for name, stamp in pairs(plan.foretold) do
  redis.call("ZADD", foretold, stamp, name)
end
redis.call("ZREMRANGEBYRANK", foretold, 0, -100001)

for _, login in ipairs(plan.logins) do
  local merged, anonymous_id, time = unpack(login)
  redis.call("ZADD", merged, time, anonymous_id)
  redis.call("ZREMRANGEBYRANK", merged, 0, -1001)
  redis.call("EXPIRE", merged, plan.memory)
end

for name, amount in pairs(plan.counts) do
  redis.call("HINCRBY", counts, name, amount)
end
local size = #lesson + #after + #plan.owner
return {id, after, redis.call("HINCRBY", counts, "backlog", size), longest}
