-- Turns a reservation into what the call cost. It is not fenced, since the money is spent whoever holds the run,
-- and it is the one script that is never sent twice.

local run = load_run(args.run_id)
if run then
  run.cost = run.cost + args.change
  save_run(run)
  local spend = key("spend", args.day, run.organisation)
  if redis.call("EXISTS", spend) == 1 then
    redis.call("INCRBY", spend, string.format("%d", args.change))
  end
end
return ok()
