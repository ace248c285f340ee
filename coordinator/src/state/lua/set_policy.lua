-- Replaces the pool's copy of the operator's rules, unless it is newer, and starts or stops the clocks of pauses.

local policy, clocks = key("policy", args.pool), key("clocks", args.pool)
if not args.force and tonumber(redis.call("HGET", policy, "version") or -1) >= args.version then
  return ok()
end

local names = read_hash(policy)
redis.call("DEL", policy)
redis.call("HSET", policy, "version", args.version)
for name, limits in pairs(args.rules) do
  redis.call("HSET", policy, name, cjson.encode(limits))
  names[name] = true
end

for name in pairs(names) do
  local clock = cjson.decode(redis.call("HGET", clocks, name) or '{"total": 0}')
  local is_paused = (args.rules[name] or {}).paused == true
  if is_paused ~= (clock.since ~= nil) then
    clock.total, clock.since = clock.total + now - (clock.since or now), is_paused and now or nil
    redis.call("HSET", clocks, name, cjson.encode(clock))
  end
end

for organisation, text in pairs(read_hash(key("shares", args.pool))) do
  save_share(args.pool, organisation, cjson.decode(text))
end
announce("queue", args.pool)
return ok()
