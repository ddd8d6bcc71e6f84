"""python -m benchmarks DATA_FOLDER [SECTION ...] prints Markdown tables. See docs/benchmarks.md."""

import argparse
import warnings
from pathlib import Path

from . import cold, defaults, paths, scale, sequence, shapes, speed, targets, top_n

SECTIONS = {
    "speed": speed.every_target,
    "accuracy": targets.accuracy,
    "rating-defaults": defaults.ratings,
    "list-defaults": defaults.lists,
    "lists": top_n.against_tuned_peers,
    "visitors": top_n.visitors,
    "list-speed": top_n.neighbor_speed,
    "published": top_n.published,
    "next": sequence.next_item,
    "tomorrow": sequence.tomorrow,
    "sasrec": sequence.against_sasrec,
    "next-scale": sequence.at_scale,
    "features": cold.warm,
    "new-items": cold.new_items,
    "gowalla": top_n.on_gowalla,
    "surprise": targets.against_surprise,
    "peers": targets.against_peers,
    "serving": targets.serving,
    "paths": paths.every_call,
    "commands": paths.commands,
    "shapes": shapes.every_shape,
    "factors": shapes.every_size,
    "threads": scale.threads,
    "catalogue": scale.large_catalogue,
    "scale": scale.hundred_million,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("data", type=Path, help="the folder of real rating files")
parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; default: all")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - set(SECTIONS):
    parser.error(f"no such section: {', '.join(unknown)}")
warnings.simplefilter("ignore")
for name in arguments.sections or SECTIONS:
    print(f"\n## {name}\n", flush=True)
    SECTIONS[name](arguments.data)
