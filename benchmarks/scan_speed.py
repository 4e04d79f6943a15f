"""Time `scan --no-clips` beside `dvr-scan -so` on 1080p H.264, as whole processes.

usage: python benchmarks/scan_speed.py CACHE DVR_SCAN [--video FILE]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
from scan_peer import dvr_scan_command

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import shots
from scenes import write_video

LOOP = 10  # seconds


def yard(cache, seconds):
    """As a camera writes it: 25 fps, 4 Mbit/s, no B-frames. Someone passes in each ten seconds."""
    once, looped = cache / "yard.mp4", cache / f"yard-{seconds}.mp4"
    cache.mkdir(parents=True, exist_ok=True)
    partial = cache / "partial.mp4"
    if not once.exists():
        effects = [shots.leaves(gusts=LOOP), shots.passing(3, 7), shots.clock]
        frames = list(shots.film(effects, LOOP, 25, (1920, 1080)))
        write_video(partial, frames, preset="veryfast", b="4M", bf="0", g="50").rename(once)
    if not looped.exists():
        with av.open(str(partial), "w") as new, av.open(str(once)) as template:
            stream = new.add_stream_from_template(template.streams.video[0])
            for start in range(0, seconds, LOOP):
                with av.open(str(once)) as old:
                    for packet in (packet for packet in old.demux(video=0) if packet.size):
                        packet.pts = packet.dts = packet.pts + round(start / packet.time_base)
                        packet.stream = stream
                        new.mux(packet)
        partial.rename(looped)
    return looped


def scan_command(source, output, *options):
    return [sys.executable, "-m", "stillground", "scan", str(source), "-o", str(output), *options]


def timed(command):
    """Seconds on the clock, and of processor time."""
    before, started = os.times(), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="where the footage is kept between runs")
    parser.add_argument("dvr_scan", help="the program")
    parser.add_argument("--video", type=Path, help="in place of a minute of generated footage")
    options = parser.parse_args()
    video = options.video or yard(options.cache, 60)
    with tempfile.TemporaryDirectory() as folder:
        timed(scan_command(yard(options.cache, LOOP), Path(folder, "warm")))  # It may compile.
        ours = timed(scan_command(video, Path(folder, "timed"), "--no-clips"))
        (found,) = json.loads(Path(folder, "timed", "events.json").read_text())["videos"]
    if not options.video and len(found["events"]) != 60 // LOOP:
        raise SystemExit("the scan did not find the true events")
    theirs = timed(dvr_scan_command(options.dvr_scan, video))
    print("| | Seconds | Frames a second | Processor seconds |\n|---|---|---|---|")
    for name, (seconds, busy) in (
        ("`stillground scan --no-clips`", ours),
        ("`dvr-scan -so`", theirs),
    ):
        print(f"| {name} | {seconds:.1f} | {found['frames'] / seconds:,.0f} | {busy:.1f} |")
    print(f"| Ratio | {theirs[0] / ours[0]:.1f} | | {theirs[1] / ours[1]:.1f} |")


if __name__ == "__main__":
    main()
