#!lua flags=no-cluster
-- The last command of a commit's transaction, which `Lease.commit` makes. The commands before it
-- have stored the visitors' states, which would cost three times as much if they went through Lua.
--
-- KEYS: positions, head, deltas, counts, future_dated
-- ARGV: the plan as JSON, the delta, its prediction records, then each partition's outbox entry
-- Returns the delta's id, its predecessor's, the bytes since a snapshot and the longest outbox.
local positions, head, deltas, counts, future_dated = unpack(KEYS)
local plan, delta, predictions = cjson.decode(ARGV[1]), ARGV[2], ARGV[3]

local after = redis.call("GET", head) or "0-0"
local id = redis.call("XADD", deltas, "*", "after", after, "author", plan.owner,
  "delta", delta, "predictions", predictions)
redis.call("SET", head, id)

local longest = 0
for number, partition in ipairs(plan.partitions) do
  redis.call("HSET", positions, partition.name, partition.position)
  for _, visitor_id in ipairs(partition.idle) do
    redis.call("ZREM", partition.active, visitor_id)
  end
  if ARGV[3 + number] ~= "" then
    redis.call("XADD", partition.outbox, id, "parcels", ARGV[3 + number])
    longest = math.max(longest, redis.call("XLEN", partition.outbox))
  end
end

for _, key in ipairs(plan.expiring) do
  redis.call("EXPIRE", key, plan.ttl)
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
