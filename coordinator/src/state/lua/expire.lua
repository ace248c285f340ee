-- Deals with the pool's runs whose lease or time in the queue is over. Returns how many.

-- A paused run is looked at again no sooner than this.
local PAUSED_MS = 1000

local function cause(run)
  local max_running = quota(run.pool, run.organisation).max_running or math.huge
  if is_locked_out(run) then
    return "run " .. redis.call("GET", lock_key("lock", run)) .. " holds its `lock`; submit fewer runs for one account"
  elseif run.selector ~= "" then
    return "it needs a node with the labels " .. run.selector .. "; add one, or more slots"
  elseif load_share(run.pool, run.organisation).running >= max_running then
    return "its organisation has as many runs on nodes as its quota allows"
  end
  return lane_of(run) == "|" and "add nodes or slots" or "the operator has capped its site"
end

local due = redis.call("ZRANGEBYSCORE", key("due", args.pool), "-inf", now, "LIMIT", 0, args.limit)
for _, id in ipairs(due) do
  local run = load_run(id)
  if run.phase == "running" then
    redis.call("INCR", key("lost-leases"))
    retry_or_finish(run, "node " .. run.node .. " stopped answering")
  else
    local paused, is_paused = paused_ms(run)
    local left = run.queued_ms + run.queue_limit_ms + paused - run.paused_ms - now
    if is_paused or (left > 0 and paused > run.paused_ms) then
      redis.call("ZADD", key("due", args.pool), now + math.max(left, is_paused and PAUSED_MS or 0), id)
    else
      finish(run, "queue_timeout", "no node took the run in time: " .. cause(run), 0)
    end
  end
end
return ok(#due)
