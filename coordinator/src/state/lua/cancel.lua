-- Ends a queued run, and tells the node of a running one to stop.

local run = load_run(args.id)
if not run then
  return ok()
end
if run.phase == "queued" then
  finish(run, "cancelled", args.message, 0)
elseif run.phase == "running" then
  run.cancelled = args.message
  save_run(run)
  announce("cancel", run.id, run.node)
end
return ok()
