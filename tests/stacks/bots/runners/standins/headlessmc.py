"""HeadlessMC's console and then the game's, with AltoClef. Tests play the world on its stdin.

`sign-in` ends the wait for a person, `print LINE` prints, `kick` leaves the server, and `exit CODE` ends the game.
"""

import json
import sys
from pathlib import Path

import javaproperties

ACCOUNTS = Path("HeadlessMC/auth/.accounts.json")
config = javaproperties.loads(Path("HeadlessMC/config.properties").read_text())
sys.stdout.reconfigure(line_buffering=True, encoding="utf-8")


def chat(text):
    print(f"[12:00:00] [Render thread/INFO]: [System] [CHAT] \u00a72\u00a7l\u00a7o[Alto Clef] \u00a7r{text}")


def commands():
    for line in sys.stdin:
        command, _, rest = line.strip().partition(" ")
        if command == "print":
            print(rest)
        elif command == "quit":
            print("Quitting Minecraft...")
            sys.exit(0)
        elif command == "exit":
            print(f"Minecraft exited with code: {rest}")
            sys.exit(int(rest))
        else:
            yield command, rest


def launcher():
    for command, rest in commands():
        if command == "login":
            print("Starting login process 0, enter 'login -cancel 0' to cancel the login process.")
            print("Go to https://www.microsoft.com/link?otc=ABCD1234")
        elif command == "sign-in":
            print("Logged into account Owner_1 successfully!")
            ACCOUNTS.parent.mkdir(exist_ok=True)
            ACCOUNTS.write_text(json.dumps({"accounts": [{"session": {}}]}))
        elif command == "launch" and "session" not in ACCOUNTS.read_text():
            print("You can't play the game without an account! Please use the login command.")
        elif command == "launch":
            print(f"Launching version {rest}")
            return


def game():
    print("[12:00:00] [Render thread/INFO]: Setting user: Owner_1")
    assert list(Path(config["hmc.gamedir"], "mods").glob("altoclef-*.jar"))
    print("[12:00:01] [Render thread/INFO]: [STDOUT]: ALTO CLEF: Global Init")
    in_world, task = False, None
    for command, rest in commands():
        if command == "connect":
            print("Connecting to server {} at port {}...".format(*rest.split()))
            in_world = True
        elif command == "kick":
            in_world = False
        elif not in_world:
            print("You need to be ingame to send a message!")
        elif rest == "@status":
            chat(f"CURRENT TASK: {task}" if task else "No tasks currently running.")
        elif rest.split()[0] in ("@gamer", "@get"):
            task = f"<Doing {rest[1:]}>"
            chat(f"User Task Set: {task}")


launcher()
game()
