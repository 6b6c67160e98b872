"""PyTorch plays an exported network against random moves. jaxzero only keeps the rules.

jaxzero export runs/connect4 --out exports/connect4
python examples/torch_player.py exports/connect4
"""

import json
import runpy
import sys
from pathlib import Path

import jax
import numpy as np
import torch

import jaxzero

folder = Path(sys.argv[1])
network = runpy.run_path(str(folder / "model.py"))["load"]()
rules = json.loads((folder / "config.json").read_text())["game"]
game = jaxzero.make(rules["name"], **rules["options"])

state, random = game.init(jax.random.key(0)), np.random.default_rng(0)
while not game.is_terminal(state):
    legal = np.flatnonzero(game.legal_actions(state))
    if game.player(state) == 0:
        with torch.no_grad():
            logits, value = network(torch.tensor(np.array(game.observe(state)))[None])
        action = legal[logits[0, legal].argmax()]
        print(f"PyTorch plays {game.format_move(state, action)}, expecting {value.item():+.2f}")
    else:
        action = random.choice(legal)
    state = game.step(state, action)
print(f"{game.draw(state)}\nPyTorch scores {float(game.rewards(state)[0]):+.0f}")
