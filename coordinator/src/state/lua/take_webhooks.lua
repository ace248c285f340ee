-- Takes up to `count` webhooks that are due, by their runs' ids. Each is due again after `hold_ms`, in case its
-- sender is lost.

local taken, room = {}, args.count
for _, pool in ipairs(args.pools) do
  local due = key("webhooks", pool)
  for _, id in ipairs(redis.call("ZRANGEBYSCORE", due, "-inf", now, "LIMIT", 0, room)) do
    redis.call("ZADD", due, now + args.hold_ms, id)
    taken[id] = {
      pool = pool,
      sealed = redis.call("GET", webhook_key(id)) or "",
      tries = tonumber(redis.call("HGET", key("webhook-tries"), id) or 0),
    }
    room = room - 1
  end
end
return ok(taken)
