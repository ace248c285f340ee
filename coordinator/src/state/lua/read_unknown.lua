-- Those of the entries that are still unknown, by id.

local found = {}
for _, id in ipairs(args.ids) do
  local ledger_key = redis.call("HGET", key("unknown-ledgers"), id)
  found[id] = ledger_key and load_entries(ledger_key)[id] or nil
end
return ok(found)
