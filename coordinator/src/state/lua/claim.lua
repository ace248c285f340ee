-- Writes an entry ahead of an effect. Sent again with the same id, it grants the same entry.

local run = leased_run(args.lease)
if not run then
  return lease_lost()
end
local ledger, entries = load_ledger(run.ledger), load_entries(run.ledger)
local entry = entries[args.entry.id]
if run.withdrawn_claim == args.entry.id or (entry and entry.state ~= "claimed") then
  return refuse("effect_unknown", "this claim is already closed")
end

if not entry then
  entry = args.entry
  if run.cancelled then
    return refuse("cancelled", run.cancelled)
  end
  local payments, has_object = 0, false
  if is_guarded(entry) then
    if run.dry_run then
      return refuse("policy_denied", "a dry run makes no write that is not repeatable")
    end
    for _, other in pairs(entries) do
      if is_guarded(other) and (other.state == "unknown" or other.state == "claimed") then
        return refuse("effect_unknown", string.format("the outcome of step %d is not known", other.step))
      end
      if may_have_worked(other) then
        -- Within one attempt a written step may write late, under a second entry. No other attempt may do it again.
        if other.step == entry.step and not entry.by_agent and (other.run ~= run.id or other.token ~= run.token) then
          return refuse("resume_would_repeat", string.format("step %d has already been carried out", other.step))
        end
        payments = payments + ((other.by_agent and (other.kind == "pay" or other.kind == "order")) and 1 or 0)
      end
      has_object = has_object or (other.run == run.id and other.has_object and may_have_worked(other))
    end
    if entry.by_agent and (entry.kind == "pay" or entry.kind == "order") and payments >= run.max_payments then
      return refuse("policy_denied",
        string.format("the agent has made the %d payment or order that `max_payments` allows", run.max_payments))
    end
    entry.has_object = entry.kind ~= "submit" or not has_object
  end
  ledger.entries = ledger.entries + 1
  entry.number, entry.ledger, entry.effect_key = ledger.entries, run.ledger, run.effect_key
  entry.run, entry.token, entry.claimed_ms, entry.state = run.id, run.token, now, "claimed"
  entry.digest = run.step_digests[entry.step]
  save_ledger(ledger)
  save_entry(entry)
  if args.checkpoint then
    redis.call("HSET", key("checkpoints", run.ledger), entry.id, args.checkpoint)
  end
end
return ok({ entry = entry, objects = ledger.objects })
