-- Redis runs Lua 5.1, and each script runs with prelude.lua in front of it.
std = "lua51"
read_globals = { "ARGV", "KEYS", "cjson", "redis" }

local folder = "coordinator/src/state/lua/"
local shared, unused_in_prelude = {}, {}
for line in io.lines(folder .. "prelude.lua") do
  local name = line:match("^local function ([%w_]+)") or line:match("^local ([%w_]+)")
  if name then
    shared[name] = { other_fields = true, read_only = false }
    table.insert(unused_in_prelude, "211/" .. name)
  end
end

files[folder .. "*.lua"] = { read_globals = shared }
files[folder .. "prelude.lua"] = { ignore = unused_in_prelude }
