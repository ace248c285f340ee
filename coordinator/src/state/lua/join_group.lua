-- Counts a read against its group's cap, once however often it is sent. The first read sets the cap, and a later one
-- can only lower it. With `leave`, takes back a read that was not admitted.

local GROUP_MS = 30 * 24 * 3600 * 1000
local reads, cap_key = key("group", args.group), key("group-cap", args.group)

if args.leave then
  redis.call("SREM", reads, args.read)
  if redis.call("EXISTS", reads) == 0 then
    redis.call("DEL", cap_key)
  end
  return ok()
end

local cap = tonumber(redis.call("GET", cap_key)) or args.cap or args.usual_cap
cap = math.min(cap, args.cap or cap)
local is_new = redis.call("SISMEMBER", reads, args.read) == 0
if is_new and redis.call("SCARD", reads) >= cap then
  return refuse("group_cap", "the group has read all " .. cap .. " pages of its cap; begin another group to read more")
end
redis.call("SADD", reads, args.read)
redis.call("PEXPIRE", reads, GROUP_MS)
redis.call("SET", cap_key, cap, "PX", GROUP_MS)
return ok({ is_new = is_new, left = math.max(cap - redis.call("SCARD", reads), 0) })
