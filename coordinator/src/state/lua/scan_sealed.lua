-- Some of the sealed specs and checkpoints, with the cursor for the rest.

local page = redis.call("SCAN", args.cursor, "MATCH", key("[sc]*"), "COUNT", 200)
local values = {}
for _, name in ipairs(page[2]) do
  if name:find(key("spec", ""), 1, true) then
    values[name] = { key = name, sealed = redis.call("GET", name) }
  elseif name:find(key("checkpoints", ""), 1, true) then
    for entry, sealed in pairs(read_hash(name)) do
      values[entry] = sealed ~= "" and { key = name, entry = entry, sealed = sealed } or nil
    end
  end
end
return ok({ cursor = page[1], values = values })
