-- Reports what mpv shows to Proofplay. docs/players/mpv.md is its manual.
-- SPDX-License-Identifier: Apache-2.0

local utils = require("mp.utils")

local options = {
    agent = "proofplay-agent", -- The program, by name or by path.
    stall_seconds = 5, -- How long a video may stand still, in all, and still be a play.
}
require("mp.options").read_options(options, "proofplay")

local MISSED_SECONDS = 0.5 -- So much of a video may go unseen.
local MAX_STEP_SECONDS = 1.5 -- A longer step of the position skipped over frames.

-- The shell outlives the agent, so mpv never writes to a closed pipe. It starts another agent at the blank line
-- that comes before each message.
local agent = assert(io.popen(
    "while :; do '" .. options.agent:gsub("'", "'\\''") .. "' run --stdin; read -r lost || exit 0; "
        .. '[ -z "$lost" ] || printf "Proofplay did not record %s\\n" "$lost" >&2; done',
    "w"
))

local airing -- The one under way, or nil.

-- `PI-2026-014__soda-15s.mp4` is an order and its content. A name without `__` is house content.
local function ids_of(file_name)
    local function unescaped(text)
        return (text:gsub("%%(%x%x)", function(digits) return string.char(tonumber(digits, 16)) end))
    end
    local order, content = file_name:match("^(.-)__(.*)$")
    if order then
        return unescaped(order), unescaped(content)
    end
    local name = file_name:gsub("[;%c]", " ")
    return "", #name <= 64 and name or (name:sub(1, 65):gsub("[^\128-\191][\128-\191]*$", ""))
end

local function prepare()
    local order, content = ids_of(mp.get_property("filename/no-ext", ""))
    airing = { order = order, content = content, asked = mp.get_time(), bad_frames = 0 }
end

local function was_shown(seconds)
    if not airing.start or not airing.has_picture then
        return false
    elseif airing.is_image then
        return not airing.was_paused
    end
    local unwatched = math.min(mp.get_time() - airing.looked, MAX_STEP_SECONDS) -- Since the last position.
    local missed = airing.length - airing.shown - unwatched + (airing.bad_frames - 1) * airing.frame
    return airing.length > 0 and missed <= MISSED_SECONDS and seconds - airing.length <= options.stall_seconds
end

local function finish(has_ended)
    if not airing then
        return
    end
    local seconds = airing.start and mp.get_time() - airing.start or 0
    if airing.start or not airing.is_repeat then
        agent:write("\n", (utils.format_json({
            type = has_ended and was_shown(seconds) and "play" or "partial",
            order_id = airing.order,
            content_id = airing.content,
            duration_ms = math.floor(math.min(seconds, 3600) * 1000 + 0.5),
        })), "\n")
        agent:flush()
    end
    airing = nil
end

local function start()
    if not airing or airing.start or mp.get_property_native("pause") or mp.get_property_native("seeking") then
        return
    end
    airing.position = mp.get_property_number("time-pos")
    if airing.position then
        airing.looked = mp.get_time()
        -- On a busy machine, the video is a little way in before the script hears of it.
        airing.shown = math.max(math.min(airing.position, airing.looked - airing.asked), 0)
        airing.start = airing.looked - airing.shown
        airing.has_picture = mp.get_property_native("vo-configured")
            and mp.get_property_native("video-params") ~= nil
        airing.is_image = mp.get_property_native("current-tracks/video/image")
        airing.length = mp.get_property_number("duration", 0)
        airing.frame = math.min(1 / mp.get_property_number("container-fps", 25), 1)
    end
end

local function again()
    prepare()
    airing.is_repeat = true -- It is an airing only if it starts.
end

local function advance(_, position)
    if not (airing and airing.start and position) then
        return
    end
    local step, waited = position - airing.position, mp.get_time() - airing.looked
    if step > 0 and step <= MAX_STEP_SECONDS and not mp.get_property_native("seeking") then
        airing.shown = airing.shown + math.min(step, waited + 0.25)
    end
    airing.position, airing.looked = position, mp.get_time()
end

mp.register_event("start-file", prepare)
mp.register_event("playback-restart", start)
mp.register_event("end-file", function(event) finish(event.reason == "eof") end)
mp.observe_property("time-pos", "number", advance)

mp.observe_property("pause", "bool", function(_, is_paused)
    if airing and airing.start and is_paused then
        airing.was_paused = true
    end
    start()
end)

-- With --loop-file or --keep-open, a file that has run to its end is not closed.
mp.register_event("seek", function()
    if airing and airing.start and was_shown(mp.get_time() - airing.start) then
        finish(true)
        again()
    elseif airing and airing.start and mp.get_property_number("time-pos", 0) <= MISSED_SECONDS then
        finish(false)
        again()
    end
end)
mp.observe_property("eof-reached", "bool", function(_, has_ended)
    if has_ended and airing and not airing.is_image and mp.get_property("keep-open") ~= "no" then
        finish(true)
        again()
    end
end)

-- mpv goes on over frames that it cannot decode, and says so only in its log.
mp.enable_messages("warn")
mp.register_event("log-message", function(message)
    if airing and message.prefix == "vd" and message.text:find("Error while decoding frame!", 1, true) then
        airing.bad_frames = airing.bad_frames + 1
    end
end)

mp.register_event("shutdown", function()
    finish(false)
    agent:close() -- Waits for the agent's last upload.
end)
