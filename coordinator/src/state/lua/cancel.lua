-- Ends the queued runs among `ids` that match the filter, and tells the nodes of running ones to stop.
-- Returns how many.

local cancelled = 0
for _, id in ipairs(args.ids) do
  local run = load_run(id)
  if run and run.phase ~= "ended" and not run.cancelled and matches(run, args.filter) then
    cancelled = cancelled + 1
    if run.phase == "queued" then
      finish(run, "cancelled", args.message, 0)
    else
      run.cancelled = args.message
      save_run(run)
      announce("cancel", run.id, run.node)
    end
  end
end
return ok(cancelled)
