-- Gives the pool's oldest run to a node under a new token, with all that decides how it goes on.

local id = redis.call("ZPOPMIN", key("queue", args.pool))[1]
if not id then
  return ok()
end
local run = load_run(id)
-- The clock keeps tokens rising even if a failover has lost the last one.
run.phase, run.node, run.token = "running", args.node, math.max(run.token + 1, now)
save_run(run)
redis.call("ZADD", key("due", run.pool), now + args.lease_ms, id)

return ok({
  run = run,
  spec = redis.call("GET", key("spec", id)),
  ledger = load_ledger(run.ledger),
  entries = load_entries(run.ledger),
  checkpoints = read_hash(key("checkpoints", run.ledger)),
})
