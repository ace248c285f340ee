-- Those of the runs that exist and match every field of the filter, by id.

local found = {}
for _, id in ipairs(args.ids) do
  local run = load_run(id)
  for field, wanted in pairs(args.filter) do
    run = run and run[field] == wanted and run
  end
  found[id] = run and snapshot(run) or nil
end
return ok(found)
