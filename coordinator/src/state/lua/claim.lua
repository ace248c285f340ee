-- Writes an entry ahead of an effect. Sent again with the same id, it writes nothing but is judged again, because
-- a forgotten claim may have come back in between.

local run = leased_run(args.lease)
if not run then
  return lease_lost()
end
local ledger, entries = load_ledger(run.ledger), load_entries(run.ledger)
local entry = entries[args.entry.id]
if run.withdrawn_claim == args.entry.id or (entry and entry.state ~= "claimed") then
  return refuse("effect_unknown", "this claim is already closed")
end

local is_new = not entry
if is_new and run.cancelled then
  return refuse("cancelled", run.cancelled)
end
entry = entry or args.entry

local function is_agents_payment(each)
  return each.by_agent and (each.kind == "pay" or each.kind == "order")
end

local has_object = false
if is_guarded(entry) then
  if run.dry_run then
    return refuse("policy_denied", "a dry run makes no write that is not repeatable")
  end
  local payments, repeats = 0, false
  for _, other in pairs(entries) do
    if other.id ~= entry.id and may_have_worked(other) then
      if other.state == "unknown" or other.state == "claimed" then
        return refuse("effect_unknown", string.format("the outcome of step %d is not known", other.step))
      end
      local is_this_attempts = other.run == run.id and other.token == run.token
      -- Within one attempt a written step may write late, under a second entry. No other attempt may do it again.
      repeats = repeats or (other.step == entry.step and not is_this_attempts)
      payments = payments + (is_agents_payment(other) and 1 or 0)
      has_object = has_object or (is_this_attempts and other.has_object)
    end
  end
  if repeats and not entry.by_agent then
    return refuse("resume_would_repeat", string.format("step %d has already been carried out", entry.step))
  end
  if is_agents_payment(entry) and payments >= run.max_payments then
    return refuse("policy_denied",
      string.format("the agent has made the %d payment or order that `max_payments` allows", run.max_payments))
  end
end

if is_new then
  -- Each attempt looks at the store before its first write: it may have been started from a ledger that lost some.
  entry.has_object = is_guarded(entry) and (entry.kind ~= "submit" or not has_object)
  ledger.entries = ledger.entries + 1
  entry.number, entry.ledger, entry.effect_key = ledger.entries, run.ledger, run.effect_key
  entry.run, entry.token, entry.claimed_ms, entry.state = run.id, run.token, now, "claimed"
  entry.organisation, entry.project, entry.fork = run.organisation, run.project, run.fork
  entry.submitted_by, entry.credentials = run.submitted_by, run.credentials
  entry.digest = run.step_digests[entry.step]
  save_ledger(ledger)
  save_entry(entry)
  if args.checkpoint then
    redis.call("HSET", key("checkpoints", run.ledger), entry.id, args.checkpoint)
  end
end
return ok({ entry = entry, objects = ledger.objects })
