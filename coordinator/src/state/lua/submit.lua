-- Stores a run once for each request. It is queued if it gets its effect key, and otherwise waits for the holder.
-- Returns the run, or only the id of the first run if this request has come before.

local run = args.run
local first = read(key("request", run.request))
if first then
  if first.digest ~= run.digest_of_request then
    return refuse("request_id_reused", "this request id was already used for another spec; give each run its own")
  end
  return ok(first.id)
end

local share, max_queued = load_share(run.pool, run.organisation), quota(run.pool, run.organisation).max_queued
run.spec_bytes = #args.spec + #(args.webhook or "")
local lanes = key("lanes", run.pool, run.organisation)
local is_one_lane_too_many = redis.call("SCARD", lanes) >= args.max_lanes and run.selector ~= ""
  and redis.call("SISMEMBER", lanes, lane_of(run)) == 0
local held = redis.call("ZCARD", key("due", run.pool)) + redis.call("ZCARD", key("unarchived"))
-- However full the farm is, it has room for one run of each organisation.
local full = max_queued and share.queued >= max_queued and "the organisation's quota of " .. max_queued .. " queued"
  or share.bytes + run.spec_bytes > args.max_queued_bytes and "the room for the organisation's queued specs"
  or is_one_lane_too_many and "the organisation's room for different selectors"
  or share.queued > 0 and held >= args.max_live_runs and "the farm's queue"
if full then
  -- The longer ago the last run left this queue, the later the next is likely to.
  local seconds = math.min(math.ceil((now + 1 - share.served_ms) / 1000), 60)
  return refuse("queue_full", string.format("%s is used up; submit the run again in %d s", full, seconds), seconds)
end

run.created_ms, run.sequence = now, redis.call("HINCRBY", key("clocks", run.pool), "sequence", 1)
if run.request_id ~= "" then
  redis.call("SET", key("request", run.request), cjson.encode({ id = run.id, digest = run.digest_of_request }))
end
redis.call("SET", key("spec", run.id), args.spec)
if args.webhook then
  redis.call("SET", webhook_key(run.id), args.webhook)
end
for _, owner in ipairs(owners(run)) do
  redis.call("ZADD", key("live", owner), 0, position(run))
  redis.call("ZADD", key("runs", owner), 0, position(run))
  redis.call("ZREMRANGEBYLEX", key("runs", owner), "-", string.format("(%013d", now - RETENTION_MS))
  redis.call("PEXPIRE", key("runs", owner), RETENTION_MS)
end

local ledger = load_ledger(run.ledger)
if ledger.holder then
  save_run(run)
  redis.call("RPUSH", key("waiting", run.ledger), run.id)
  redis.call("ZADD", key("due", run.pool), "+inf", run.id)
else
  ledger.holder = run.id
  save_ledger(ledger)
  retain(ledger)
  enqueue(run)
end
count(run, 1, 0)
return ok(snapshot(run))
