"""Why the bot cannot get an item that no way leads to."""

import re
from collections.abc import Mapping

# The first pattern that is found in the item's name gives the reason.
_REASONS = {
    "survival mode does not have it": (
        r"spawn_egg|command_block|^(bedrock|barrier|light|jigsaw|debug_stick|knowledge_book|farmland|vault)$|^structure_|"
        r"spawner$|^test_|infested_|monster_egg|end_portal_frame|petrified|reinforced|budding|(dirt|grass)_path|"
        r"frogspawn|chorus_plant|player_head|^suspicious_(sand|gravel)|^lit_furnace"
    ),
    "it cannot go to the End": r"elytra|dragon_|chorus|^end_stone$|shulker_shell",
    "it cannot dive deep": (
        r"ink_sac|kelp|sea_?grass|sea_pickle|coral|prismarine|sponge|nautilus|heart_of_the_sea|trident"
    ),
    "it cannot fish": r"^(cod|salmon|pufferfish|tropical_fish|fish|cooked_fish|lily_pad|waterlily)$",
    "it does not keep bees": r"^honey(comb|_bottle)$|bee_nest",
    "it does not wait for copper to weather": r"^(exposed|weathered|oxidized)_",
    "it has no Silk Touch": (
        r"_ore$|^(grass_block|podzol|mycelium|mushroom_stem|amethyst_cluster|gilded_blackstone|turtle_egg)$|_nylium$|"
        r"mushroom_block$|^((packed|blue)_)?ice$|^sculk|_amethyst_bud$|^creaking_heart$"
    ),
    "the game data has no recipe for it": r"bundle$|_shulker_box$|^firework_rocket$",
    "it cannot brew": r"potion$|tipped_arrow",
    "it does not use a smithing table, an anvil or a loom": r"^netherite_(?!scrap|ingot|block|upgrade)|_anvil$",
    "it does not write, draw or use fireworks": r"^(written_book|filled_map|enchanted_book|firework_star|fireworks)$",
    "it does not catch creatures or snow in a bucket": r"_bucket$",
    "it does not wait for what creatures lay, shed or dig up": (
        r"^((blue|brown)_)?egg$|scute$|goat_horn|sniffer_egg|torchflower|pitcher_|resin|golem_statue"
    ),
    "it does not grow or pick that plant": (
        r"^(wheat|carrot|(poisonous_)?potato|beetroot(_seeds)?|nether_wart|(sweet|glow)_berries|mangrove_propagule|"
        r"wither_rose|tall_grass|large_fern|double_plant|small_dripleaf|sapling|dye)$"
    ),
    "it does not loot chests, ruins or the skulls of monsters, nor trade": (
        r"music_disc|^record_|disc_fragment|_sherd$|_shard$|_template$|_horse_armor$|banner_pattern$|^chainmail_|"
        r"^(name_tag|saddle|bell|experience_bottle|enchanted_golden_apple|crying_obsidian|heavy_core|skull)$|"
        r"_(head|skull)$|trial_key|ominous_bottle|suspicious_stew"
    ),
    "it does not dig for ancient debris": r"^(ancient_debris|netherite_scrap)$",
    "it does not fight the Wither": r"^nether_star$",
    "it does not fight breezes": r"^breeze_rod$",
}


def missing_ability(item: str, creatures: Mapping[str, Mapping[str, float]]) -> str | None:
    """`creatures` gives what each drops."""
    if why := next((why for why, pattern in _REASONS.items() if re.search(pattern, item)), None):
        return why
    droppers = [name for name, drops in creatures.items() if item in drops]
    if dropper := max(droppers, key=lambda name: creatures[name][item], default=None):
        return f"it does not hunt the {dropper.replace('_', ' ')}"
    return None
