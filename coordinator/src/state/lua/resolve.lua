-- Records an operator's decision on an unknown entry.

local ledger_key = redis.call("HGET", key("unknown-ledgers"), args.id)
if not ledger_key then
  return refuse("not_found", "no unknown effect has this id; `paddock effects list` shows those that are left")
end
local entry = load_entries(ledger_key)[args.id]
entry.state = args.happened and "confirmed" or "not_sent"
entry.resolved_by, entry.why = args.by, args.why
save_entry(entry)
retain(load_ledger(ledger_key))
return ok(entry)
