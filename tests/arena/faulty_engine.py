"""A GTP engine for Hex on 3 x 3 that plays two games properly, and then fails as it is told to."""

import os
import subprocess
import sys
import time
from pathlib import Path

fault, notes = sys.argv[1:]
quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"], **quiet)
with Path(notes).open("a") as file:
    print(os.getpid(), helper.pid, file=file)

games, taken = 0, []
for command, *words in map(str.split, sys.stdin):
    reply = ""
    if command == "clear_board":
        games, taken = games + 1, []
    elif command == "play":
        taken.append(words[1])
    elif command == "genmove":
        reply = next(c + r for c in "abc" for r in "123" if c + r not in taken)
        reply = "swap-pieces" if len(taken) == 1 else reply
        taken.append(reply)
        if games > 2:
            if fault == "dies":
                sys.exit("out of memory")
            while fault == "babbles":
                print("thinking")
            time.sleep(300 * (fault == "hangs"))
            reply = "resign" if fault == "resigns" else "z9"
    if taken[1:] == ["swap-pieces"]:
        column, row = taken[0]
        taken = ["abc"[int(row) - 1] + str("abc".index(column) + 1), "swapped"]
    print(f"= {reply.upper()}\n", flush=True)
