-- Closes an open entry and stores the checkpoint that follows it. Sent again, it changes nothing.

local run = leased_run(args.lease)
if not run then
  return lease_lost()
end
local entry = load_entries(run.ledger)[args.id]
if not entry then
  -- The node gave up on a claim that may still be on its way here.
  run.withdrawn_claim = args.id
  save_run(run)
  return ok()
end
if entry.state ~= "claimed" then
  return ok()
end

entry.state, entry.why = args.state, args.why
save_entry(entry)
local checkpoints = key("checkpoints", run.ledger)
if args.checkpoint and (entry.state == "confirmed" or entry.state == "sent") then
  redis.call("DEL", checkpoints)
  redis.call("HSET", checkpoints, entry.id, args.checkpoint)
elseif entry.state ~= "unknown" then
  -- An unknown entry keeps the checkpoint from its claim, in case it is resolved as having happened.
  redis.call("HDEL", checkpoints, entry.id)
end
return ok()
