-- A script for wrk that makes MCP calls and checks every answer. The plan file that it is given has, one to a line:
-- the text to count in an answer, how often it must occur, and then for each call a token (or "-") and a body.
local calls, next_call, marker, wanted = {}, 0, nil, nil
good, bad = 0, 0

function init(arguments)
  local line = io.lines(arguments[1])
  marker, wanted = line(), tonumber(line())
  for token in line do
    local headers = {
      ["Content-Type"] = "application/json",
      ["Accept"] = "application/json, text/event-stream",
      ["MCP-Protocol-Version"] = "2025-11-25",
      ["Authorization"] = token ~= "-" and "Bearer " .. token or nil,
    }
    local body = line()
    calls[#calls + 1] = body == "GET" and wrk.format("GET") or wrk.format("POST", nil, headers, body)
  end
  -- Each run starts somewhere else, or short runs would read the same few rows every time.
  math.randomseed(os.time())
  next_call = math.random(#calls)
end

function request()
  next_call = next_call % #calls + 1
  return calls[next_call]
end

function response(status, _, body)
  local count, at = 0, body:find(marker, 1, true)
  while at do
    count, at = count + 1, body:find(marker, at + #marker, true)
  end
  -- A call for one customer's 20 orders has the first order's id as its own.
  local is_theirs = wanted ~= 20 or body:match('"id":(%d+)') == body:match('id\\":%D*(%d+)')
  if status == 200 and count == wanted and is_theirs then good = good + 1 else bad = bad + 1 end
end

local worker
function setup(thread) worker = thread end

function done(summary, latency)
  local errors = summary.errors
  local failed = worker:get("bad") + errors.connect + errors.read + errors.write + errors.timeout
  print("result", worker:get("good"), summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, failed)
end
