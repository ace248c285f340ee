-- Turns a reservation into what the call cost. It is not fenced, since the money is spent whoever holds the run,
-- and it is the one script that is never sent twice.

local run = load_run(args.run_id)
if run then
  run.cost = run.cost + args.change
  redis.call("SET", key("run", run.id), cjson.encode(run), "KEEPTTL")
end
if redis.call("EXISTS", key("spend", args.day)) == 1 then
  redis.call("INCRBY", key("spend", args.day), string.format("%d", args.change))
end
return ok()
