-- Removes ended runs whose results are in the store. What lists filter by stays. Returns their ids, as a set.

local retired = {}
for _, id in ipairs(args.ids) do
  local run = load_run(id)
  if run then
    local summary = { phase = run.phase }
    for _, field in ipairs({ "organisation", "site", "node", "trace_id", "reason", "fork" }) do
      summary[field] = run[field]
    end
    -- First, because a Redis that is full refuses a script only if its first write needs memory.
    redis.call("DEL", key("run", id), key("output", id))
    redis.call("SET", key("ended", id), cjson.encode(summary), "PX", RETENTION_MS)
    retired[id] = true
  end
  redis.call("ZREM", key("unarchived"), id)
end
return ok(retired)
