-- Compares claim objects from the store with the ledger. One that Redis has forgotten comes back as unknown.
-- Returns how many did.

local ledger, entries = load_ledger(args.ledger), load_entries(args.ledger)
local forgotten = 0
for _, entry in ipairs(args.found) do
  if not entries[entry.id] then
    forgotten, ledger.entries = forgotten + 1, ledger.entries + 1
    entry.number, entry.state = ledger.entries, "unknown"
    entry.why = "the store holds its claim, but Redis no longer holds its outcome"
    save_entry(entry)
  end
end
ledger.objects = math.max(ledger.objects, args.objects)
save_ledger(ledger)
retain(ledger)
return ok(forgotten)
