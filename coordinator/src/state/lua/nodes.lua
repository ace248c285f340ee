-- With `list`, posts one coordinator's nodes for a while. Without, returns the other coordinators' lists, by their ids.

local posted, lists = key("nodes", args.pool), {}
if args.list then
  redis.call("SET", key("nodes", args.pool, args.coordinator), args.list, "PX", args.time_ms)
  redis.call("ZADD", posted, now + args.time_ms, args.coordinator)
  redis.call("ZREMRANGEBYSCORE", posted, "-inf", now)
  return ok()
end
for _, id in ipairs(redis.call("ZRANGEBYSCORE", posted, now, "+inf")) do
  lists[id] = id ~= args.coordinator and redis.call("GET", key("nodes", args.pool, id)) or nil
end
return ok(lists)
