-- Counts a public scan against every limit, or against none. Each limit is a sliding window over a sorted set of the
-- scans' times. If one is full, the answer is the limit that frees up last, and how long that takes.

local DAY_MS = 24 * 3600 * 1000
local full

for index, limit in ipairs(args.limits) do
  local scans = key("scans", limit.of)
  redis.call("ZREMRANGEBYSCORE", scans, "-inf", now - DAY_MS)
  -- There is room once the newest `most` are no longer all within the window.
  local time = redis.call("ZREVRANGE", scans, limit.most - 1, limit.most - 1, "WITHSCORES")[2]
  local wait_ms = time and tonumber(time) + limit.window_ms - now or 0
  if wait_ms > (full and full.wait_ms or 0) then
    full = { limit = index - 1, wait_ms = wait_ms }
  end
end
if full then
  return ok(full)
end

for _, limit in ipairs(args.limits) do
  redis.call("ZADD", key("scans", limit.of), now, args.id)
  redis.call("PEXPIRE", key("scans", limit.of), DAY_MS)
end
return ok()
