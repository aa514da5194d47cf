-- A Cuberite plugin that writes what its players have and do to record.jsonl, for benchmarks.bot_life.
-- Copy this folder into the server's Plugins folder, and add bot_recorder=1 under [Plugins] in its settings.ini.

local EVERY_SECONDS = 5
local KINDS = { [E_BLOCK_BED] = 'beds', [E_BLOCK_CROPS] = 'crops' }

local placed = {} -- a player's name -> "x y z" -> a bed or crop that they placed
local due = {} -- a world's name -> when its players are next recorded

local function write(player, entry)
  entry.time, entry.player = os.time(), player:GetName()
  local file = io.open('record.jsonl', 'a')
  file:write((cJson:Serialize(entry, { indentation = '' }):gsub('\n', '')), '\n')
  file:close()
end

local function onPlaced(player, x, y, z, block, meta)
  local isHeadOfBed = block == E_BLOCK_BED and meta >= 8
  if not KINDS[block] or isHeadOfBed then return end
  local name = player:GetName()
  placed[name] = placed[name] or {}
  placed[name][x .. ' ' .. y .. ' ' .. z] = { world = player:GetWorld():GetName(), x = x, y = y, z = z, block = block }
end

-- A block in a chunk that is not loaded is as it was last seen.
local function countStanding(player, entry)
  local world, blocks = player:GetWorld(), placed[player:GetName()] or {}
  for key, at in pairs(blocks) do
    local loaded, block = world:GetBlockInfo(Vector3i(at.x, at.y, at.z))
    if at.world == world:GetName() and loaded and block ~= at.block then
      blocks[key] = nil
    else
      entry[KINDS[at.block]] = entry[KINDS[at.block]] + 1
    end
  end
end

local function record(player)
  local items = {}
  for slot = 0, cInventory.invNumSlots - 1 do
    local item = player:GetInventory():GetSlot(slot)
    if not item:IsEmpty() then
      local isWorn = item:IsDamageable()
      items[#items + 1] = item.m_ItemType .. ':' .. (isWorn and 0 or item.m_ItemDamage) .. '*' .. item.m_ItemCount
    end
  end
  local entry = {
    nether = player:GetWorld():GetDimension() == dimNether,
    at = { math.floor(player:GetPosX()), math.floor(player:GetPosY()), math.floor(player:GetPosZ()) },
    items = table.concat(items, ' '),
    beds = 0,
    crops = 0,
  }
  countStanding(player, entry)
  write(player, entry)
end

local function onTick(world)
  if os.time() < (due[world:GetName()] or 0) then return end
  due[world:GetName()] = os.time() + EVERY_SECONDS
  world:ForEachPlayer(record)
end

local function onKilled(victim, _, message)
  if victim:IsPlayer() then write(tolua.cast(victim, 'cPlayer'), { death = message }) end
end

function Initialize(plugin)
  plugin:SetName('bot_recorder')
  cPluginManager:AddHook(cPluginManager.HOOK_PLAYER_PLACED_BLOCK, onPlaced)
  cPluginManager:AddHook(cPluginManager.HOOK_WORLD_TICK, onTick)
  cPluginManager:AddHook(cPluginManager.HOOK_KILLED, onKilled)
  return true
end
