#!lua flags=no-cluster
-- Stores everything that one batch did, or nothing. Redis cannot roll a script back, so all
-- checks come before the first write; the line above makes it refuse up front when out of memory.
--
-- KEYS: owners, positions, head, deltas, counts, future_dated, fencing_token, backup
-- ARGV: the plan as JSON, the delta, its prediction records, the visitors' states end to end, then
-- each partition's outbox entry
-- Returns the delta's id, its predecessor's, the bytes since a snapshot and the longest outbox.
local owners, positions, head, deltas, counts, future_dated, fencing_token, backup = unpack(KEYS)
local plan, delta, predictions, states = cjson.decode(ARGV[1]), ARGV[2], ARGV[3], ARGV[4]

if not holds(fencing_token, plan.fencing_token) then
  return false
end
for _, partition in ipairs(plan.partitions) do
  if redis.call("HGET", owners, partition.name) ~= plan.owner
    or (redis.call("HGET", positions, partition.name) or "") ~= partition.expected then
    return false
  end
end

local after = redis.call("GET", head) or "0-0"
local id = redis.call("XADD", deltas, "*", "after", after, "author", plan.owner,
  "delta", delta, "predictions", predictions)
redis.call("SET", head, id)

local start, longest, backing_up = 1, 0, redis.call("EXISTS", backup) == 1
for number, partition in ipairs(plan.partitions) do
  redis.call("HSET", positions, partition.name, partition.position)
  for _, visitor in ipairs(partition.visitors) do
    local visitor_id, size, ingestion_time = unpack(visitor)
    local state = states:sub(start, start + size - 1)
    start = start + size
    if backing_up then -- a backup that is under way reads each state as it was when it began
      local key = partition.prefix .. visitor_id
      redis.call("HSETNX", backup, key, redis.call("GET", key) or "")
    end
    if size > 0 then
      redis.call("SET", partition.prefix .. visitor_id, state, "EX", plan.ttl)
    else -- erased
      redis.call("DEL", partition.prefix .. visitor_id)
    end
    if ingestion_time == cjson.null then
      redis.call("ZREM", partition.active, visitor_id)
    else
      redis.call("ZADD", partition.active, ingestion_time, visitor_id)
    end
  end
  if ARGV[4 + number] ~= "" then
    redis.call("XADD", partition.outbox, id, "parcels", ARGV[4 + number])
    longest = math.max(longest, redis.call("XLEN", partition.outbox))
  end
end

for _, key in ipairs(plan.deleted) do
  redis.call("DEL", key)
end

for name, timestamp in pairs(plan.future_dated) do
  redis.call("ZADD", future_dated, timestamp, name)
end
redis.call("ZREMRANGEBYRANK", future_dated, 0, -100001)

for _, login in ipairs(plan.logins) do
  local merged, anonymous_id, time = unpack(login)
  redis.call("ZADD", merged, time, anonymous_id)
  redis.call("ZREMRANGEBYRANK", merged, 0, -1001)
  redis.call("EXPIRE", merged, plan.ttl)
end

for name, amount in pairs(plan.counts) do
  redis.call("HINCRBY", counts, name, amount)
end
local size = #delta + #predictions + #after + #plan.owner
return {id, after, redis.call("HINCRBY", counts, "backlog", size), longest}
