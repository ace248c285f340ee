-- Those of the runs that match the filter, by id. One that has left for the store is only `true`.

local found = {}
for _, id in ipairs(args.ids) do
  local run = load_run(id)
  local summary = run or read(key("ended", id))
  if summary and matches(summary, args.filter) then
    found[id] = not run or snapshot(run)
  end
end
return ok(found)
