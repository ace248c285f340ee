-- What ended in each of the last `count` spans of `minutes`, by the span's number from 0. The last is under way.

local spans = {}
local first = (math.floor(now / 60000 / args.minutes) - args.count + 1) * args.minutes
for hour = math.floor(first / 60), math.floor(now / 3600000) do
  for field, total in pairs(read_hash(key("history", hour))) do
    local minute, figure = field:match("(%d+):(%a+)")
    if tonumber(minute) >= first then
      local number = tostring(math.floor((minute - first) / args.minutes))
      spans[number] = spans[number] or {}
      spans[number][figure] = (spans[number][figure] or 0) + total
    end
  end
end
return ok({ first_minute = first, spans = spans })
