-- Counts step records that are in the store. `records` has one digit for each: the attempt that made it.

local run = leased_run(args.lease)
if not run then
  return lease_lost()
end
if args.first > #run.records + 1 then
  return refuse("invalid_argument", string.format("record %d is missing", #run.records + 1))
end
if args.last > #run.records then
  run.records = run.records .. string.rep(run.attempts, args.last - #run.records)
  save_run(run)
  if args.output then
    redis.call("SET", key("output", run.id), args.output)
  end
  announce("run", run.id)
end
return ok()
