-- What the farm's metrics are made from.

local function age(name)
  return math.max(now - (redis.call("ZRANGE", name, 0, 0, "WITHSCORES")[2] or now), 0)
end

local running, outcomes = 0, read_hash(key("outcomes"))
for _, share in ipairs(redis.call("HVALS", key("shares", args.pool))) do
  running = running + cjson.decode(share).running
end
for reason, total in pairs(outcomes) do
  outcomes[reason] = tonumber(total)
end
return ok({
  live = redis.call("ZCARD", key("due", args.pool)),
  running = running,
  oldest_wait_ms = age(key("queue", args.pool)),
  record_lag_ms = age(key("unarchived")),
  unknown = redis.call("ZCARD", key("unknown", "")),
  lost_leases = tonumber(redis.call("GET", key("lost-leases")) or 0),
  outcomes = outcomes,
})
