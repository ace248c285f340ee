-- Deals with the pool's runs whose lease or time in the queue is over. Returns how many.

local due = redis.call("ZRANGEBYSCORE", key("due", args.pool), "-inf", now, "LIMIT", 0, args.limit)
for _, id in ipairs(due) do
  local run = load_run(id)
  if run.phase == "running" then
    retry_or_finish(run, "node " .. run.node .. " stopped answering")
  else
    finish(run, "queue_timeout", "no node took the run in time; add nodes or slots", 0)
  end
end
return ok(#due)
