-- The run, if the lease is its current one.

local run = leased_run(args.lease)
return run and ok(run) or lease_lost()
