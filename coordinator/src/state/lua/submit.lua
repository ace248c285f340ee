-- Stores a run once for each request. It is queued if it gets its effect key, and otherwise waits for the holder.

local run = args.run
local first = redis.call("GET", key("request", run.request))
first = first and load_run(first)
if first then
  if first.digest_of_request ~= run.digest_of_request then
    return refuse("request_id_reused", "this request id was already used for another spec; give each run its own")
  end
  return ok(snapshot(first))
end
if redis.call("ZCARD", key("due", run.pool)) >= args.max_live_runs then
  return refuse("unavailable", "the queue is full; submit the run again later")
end

run.created_ms = now
redis.call("SET", key("request", run.request), run.id)
redis.call("SET", key("spec", run.id), args.spec)
for _, owner in ipairs({ "", run.organisation .. "/" .. run.project }) do
  redis.call("ZADD", key("runs", owner), 0, string.format("%013d:%s", now, run.id))
  redis.call("ZREMRANGEBYLEX", key("runs", owner), "-", string.format("(%013d", now - RETENTION_MS))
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
return ok(snapshot(run))
