-- Ends an attempt with the run's result, with an earlier run's result, or to have it tried again.

local run = leased_run(args.lease)
if not run then
  return lease_lost()
end
if args.reason == "node_lost" then
  retry_or_finish(run, args.message)
  return ok()
end
if args.reused_from and args.reused_from ~= run.id then
  run.reused_from = args.reused_from
  if args.output then
    redis.call("SET", key("output", run.id), args.output)
  end
end
finish(run, args.reason, args.message, args.failed_step)
return ok()
