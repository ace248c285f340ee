-- Compares claim objects from the store with the ledger. One that Redis has forgotten comes back as unknown.
-- `found` are the objects that end at number `objects`. Returns how many of them are unknown, whichever call
-- made them so.

local ledger, entries = load_ledger(args.ledger), load_entries(args.ledger)
local unknown = 0
for _, entry in ipairs(args.found) do
  if not entries[entry.id] then
    ledger.entries = ledger.entries + 1
    entry.number, entry.state = ledger.entries, "unknown"
    entry.why = "the store holds its claim, but Redis no longer holds its outcome"
    entries[entry.id] = entry
    save_entry(entry)
  end
  unknown = unknown + (entries[entry.id].state == "unknown" and 1 or 0)
end
-- If Redis has lost the objects before these, the count stays, so that the next claim comes across them.
if ledger.objects + #args.found >= args.objects then
  ledger.objects = math.max(ledger.objects, args.objects)
end
save_ledger(ledger)
retain(ledger)
return ok(unknown)
