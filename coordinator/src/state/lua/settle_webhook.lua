-- Makes a webhook due again in `retry_ms` or, without that, forgets it.

if args.retry_ms then
  redis.call("ZADD", key("webhooks", args.pool), "XX", now + args.retry_ms, args.id)
else
  redis.call("ZREM", key("webhooks", args.pool), args.id)
  redis.call("HDEL", key("webhook-tries"), args.id)
  redis.call("DEL", webhook_key(args.id))
end
return ok()
