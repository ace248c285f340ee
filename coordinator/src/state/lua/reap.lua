-- Ends the runs of private pools whose command is gone or leaving. A live command listens on its pool's channel.

for _, pool in ipairs(redis.call("SMEMBERS", key("private-pools"))) do
  if pool == args.leaving or redis.call("PUBSUB", "NUMSUB", key("alive", pool))[2] == 0 then
    for _, id in ipairs(redis.call("ZRANGE", key("due", pool), 0, -1)) do
      finish(load_run(id), "cancelled", "the command that started the run ended first", 0)
    end
    redis.call("DEL", key("policy", pool), key("clocks", pool))
    redis.call("SREM", key("private-pools"), pool)
  end
end
return ok()
