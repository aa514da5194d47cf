"""Problems in a server's log, written in the shape of real lines: their causes, their notices and their buttons."""

import os
import signal
import zipfile

import pytest

from common.errors import Refused
from stacks.minecraft.log_problems import MAX_PROBLEMS, LogProblems
from stacks.minecraft.remedies import _jar_of_mod
from tests.stacks.minecraft.rig import write
from tests.support.waiting import wait_for

ERROR = "[12:00:00] [Server thread/ERROR]: "
NOT_LOADED = (
    "[12:00:00 ERROR]: [ModernPluginLoadingStrategy] Could not load 'plugins/.paper-remapped/broken.jar' in 'x'\n"
)
BUKKIT = NOT_LOADED + "org.bukkit.plugin."
NO_VAULT = BUKKIT + "UnknownDependencyException: Unknown/missing dependency plugins: [Vault, Bank]. Please download"
NEW_JAVA = (
    BUKKIT + "InvalidPluginException: java.lang.UnsupportedClassVersionError: a/B (class file version 69.0), this"
)
TRACE = "\tat net.minecraft.server.Main.main(Main.java:1)\n"
PACKS = "[12:00:00] [ServerMain/WARN]: Failed to load datapacks, can't proceed with server load. You can either fix\n"
BAD_PACK = "java.lang.IllegalStateException: Failed to parse hills:top from pack file/broken hills.zip\n"
NO_LEVEL = ERROR + "Failed to load world data from ./w/level.dat and ./w/level.dat_old. World files may be corrupted."
FABRIC = "net.fabricmc.loader.discovery.ModResolutionException: "
REPORT = """---- Minecraft Crash Report ----
Description: Ticking block entity

net.minecraft.ReportedException: Ticking block entity
Caused by: java.lang.NullPointerException: no pipe

A detailed walkthrough of the error, its code path and all known details is as follows:
-- Block entity being ticked --
Details:
\tName: pipes:pump // a.b.Pump
\tBlock location: World: (-2,68,14), Chunk: (at 6,4,14 in -19,0)
"""


def read(log):
    problems = LogProblems()
    for line in log.splitlines():
        problems.read(line)
    return problems


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (NO_VAULT, "broken.jar needs Vault, Bank, which"),
        (BUKKIT + "UnknownDependencyException: Vault", "broken.jar needs Vault,"),
        (BUKKIT + "UnknownDependencyException: Unknown dependency Vault. Please download", "needs Vault,"),
        (BUKKIT + "InvalidPluginException: Unsupported API version 26.9", "for Minecraft 26.9, which is newer"),
        (BUKKIT + "InvalidPluginException: Plugin API version 1.13 is lower than the minimum", "1.13, which is older"),
        (BUKKIT + "InvalidDescriptionException: Invalid plugin.yml", "no valid plugin.yml"),
        (NEW_JAVA, "needs Java 25"),
        (NOT_LOADED + "java.util.zip.ZipException: zip END header not found", "broken.jar could not be loaded"),
        (ERROR + "Ambiguous plugin name `Shop' for files `plugins/a.jar' and `plugins/b.jar' in", "a.jar and b.jar"),
        (ERROR + "Error occurred while enabling My Shop v1.2 (Is it up to date?)", "My Shop failed to start"),
        ("[12:00:00 WARN]: [Shop] Task #15 for Shop v1.2 generated an exception", "Shop fails while it runs"),
        (ERROR + "Failed to load world data from ./w/level.dat\n" + ERROR + "Attempting to use fallback", "old copy"),
    ],
)
def test_what_the_server_survives_is_named_once_and_is_no_cause(log, said):
    problems = read(log + "\n" + log)
    [problem] = problems.found
    assert said in problem.text
    assert problems.cause() is None


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (PACKS + TRACE * 28, "cannot load the world's data packs"),
        (BAD_PACK + TRACE * 2000 + PACKS, "data pack broken hills.zip"),
        (ERROR + "Attempting to use fallback\n" + NO_LEVEL, "both damaged"),
        (ERROR + "Failed to load world data. World files may be corrupted. Shutting down.", "both damaged"),
        (ERROR + "java.lang.RuntimeException: Server attempted to load chunk saved with newer version of", "newer"),
        (
            "\t - Mod 'Maps' (maps) 1.0 requires any version of atlas, which is missing!",
            "Maps needs any version of atlas",
        ),
        (
            "\t - Mod 'Maps' (maps) 1.0 requires version 1.20 of 'Minecraft' (minecraft), "
            "but only the wrong version is present: 1.21!",
            "this server has 1.21",
        ),
        (" - Mod 'A' (a) 1 is incompatible with any version of mod 'B' (b), but a matching", "cannot run beside"),
        (FABRIC + "Could not find required mod: maps requires {atlas @ [*]}", "maps needs version * of atlas"),
        (FABRIC + "Duplicate versions for mod ID 'maps': [1.0 at /mods/maps.jar]", "maps is installed twice"),
        (
            "java.lang.RuntimeException: Could not execute entrypoint stage 'main' due to errors, provided by 'maps'!",
            "maps",
        ),
        (
            "java.lang.IllegalArgumentException: Code of Conduct folder does not exist: codeofconduct",
            "turn the property",
        ),
    ],
    ids=range(12),
)
def test_what_a_retry_cannot_cure_blocks_unless_the_server_then_starts(log, said):
    problems = read(log)
    assert said in problems.cause().text
    assert problems.cause().blocks
    problems.survived()
    assert problems.cause() is None


def test_a_flood_of_problems_is_bounded_and_does_not_hide_the_fatal_one():
    problems = read("".join(f"{ERROR}Missing data pack mod:m{number}\n" for number in range(500)) + PACKS)
    assert (len(problems.found), problems.cause().blocks) == (MAX_PROBLEMS + 1, True)


def test_a_crash_report_is_read(tmp_path):
    write(tmp_path, {"crash-reports/crash-1.txt": REPORT})
    problems = LogProblems(tmp_path)
    problems.read("net.minecraft.ReportedException: Ticking block entity")
    assert "while ticking one block entity" in problems.cause().text
    problems.read(ERROR + "This crash report has been saved to: /s/./crash-reports/crash-1.txt")
    cause = problems.cause()
    assert "(NullPointerException: no pipe). The block entity pipes:pump at -2,68,14 causes it" in cause.text
    assert not cause.blocks


def test_a_mod_is_found_by_its_id(tmp_path):
    write(tmp_path, {"a.jar": "no zip"})
    with zipfile.ZipFile(tmp_path / "b.jar", "w") as jar:
        jar.writestr("fabric.mod.json", '{"id": "maps"}')
    assert _jar_of_mod(tmp_path, "maps").name == "b.jar"
    with pytest.raises(Refused, match="part of another mod"):
        _jar_of_mod(tmp_path, "atlas")


@pytest.mark.slow
def test_a_world_that_cannot_be_loaded_blocks_and_a_button_cures_it(stopped):
    write(stopped.world, {"datapacks/broken hills.zip": BAD_PACK + TRACE * 300 + PACKS + TRACE * 28})
    stopped.supervisor.start("minecraft")
    assert "data pack broken hills.zip" in stopped.wait("blocked").detail
    stopped.notice("Disable broken hills.zip").action()
    stopped.wait("running")
    assert (stopped.world / "datapacks-disabled/broken hills.zip").exists()
    assert stopped.stack.notices() == []


@pytest.mark.slow
def test_a_plugins_problem_is_a_notice_with_its_remedy(stopped):
    changes = stopped.changes
    other = NEW_JAVA.replace("broken.jar", "new.jar") + f"\n{ERROR}Could not pass event JoinEvent to Shop v1"
    write(stopped.folder, {"plugins/broken.jar": NO_VAULT, "plugins/broken2.jar": other})
    stopped.supervisor.start("minecraft")
    pid = stopped.wait("running").pid
    stopped.notice("Use Java 25").action()
    assert changes == [("minecraft.java_version", 25)]
    stopped.notice("Hide").action()
    stopped.notice("Disable broken.jar").action()
    stopped.wait("running", pid)
    assert [notice.button for notice in stopped.stack.notices()] == ["Use Java 25"]


@pytest.mark.slow
def test_a_line_that_the_server_outlived_does_not_block_it_after_a_later_kill(rig):
    pid = rig.start().status.pid
    rig.type(r"test-log java.lang.IllegalArgumentException: Malformed \uxxxx encoding.")  # from a plugin's own file
    rig.ask("list", "players online")
    os.kill(pid, signal.SIGKILL)
    assert "SIGKILL" in rig.wait("running", pid).last_failure.cause


@pytest.mark.slow
def test_an_unreadable_world_is_restored_by_a_button(rig):
    rig.start().type("test-build hut")
    rig.back_up()
    rig.type("test-build regret")
    rig.type("test-die " + NO_LEVEL.removeprefix(ERROR))
    rig.wait("blocked")
    rig.notice("Restore a backup").action()
    rig.wait("running")
    wait_for(lambda: (rig.world / "blocks.txt").read_text() == "hut\n")
