"""WAIT% and the predicted gain beside the truth, as the tables of docs/accuracy.md.

    wait.py BUILD_DIR RUNS [loops] [programs]

The truth is 1 - (CPU time over data that fits the cache) / (CPU time over large data).
"""

import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time

sys.dont_write_bytecode = True
from wait_programs import PROGRAMS, cpu_seconds

BUILD, RUNS = sys.argv[1], int(sys.argv[2])
REPORT = [f"{BUILD}/numatop", "report", "--format", "json", "--source", "timer", "--no-chains", "-F", "2000"]


def profile(command):
    """The command's output, and its process in the report."""
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.check_output(REPORT + ["-o", f"{folder}/report", "--"] + command, text=True)
        processes = json.load(open(f"{folder}/report"))["processes"]
    return output, max(processes, key=lambda process: process["samples"])


def run_loop(name):
    """Each footprint's thread in the report, with the time of a round."""
    footprints = {"cached": "16", "llc": "4096h", "huge": "262144h", "large": "262144"}
    output, process = profile([f"{BUILD}/workloads/loops", name, "0.3", *footprints.values()])
    reported = {thread["tid"]: thread for thread in process["threads"]}
    return {footprint: {**reported[thread["tid"]], "time": thread["round_ns"], "latency": thread["latency_ns"]}
            for footprint, thread in zip(footprints, json.loads(output)["threads"])}


def run_program(program, large):
    program.round(large)
    report = subprocess.Popen(REPORT + ["-p", str(program.pid)], stdout=subprocess.PIPE)
    time.sleep(0.3)
    start, rounds = cpu_seconds(program.pid), 0
    while cpu_seconds(program.pid) < start + 1.5:
        program.round(large)
        rounds += 1
    seconds = (cpu_seconds(program.pid) - start) / rounds
    report.send_signal(signal.SIGINT)
    return {**json.loads(report.communicate()[0])["processes"][0], "time": seconds}


def run_sysbench(block):
    _, process = profile(["sysbench", "memory", f"--memory-block-size={block}", "--memory-total-size=1G",
                          "--memory-access-mode=rnd", "--memory-oper=read", "--time=0", "run"])
    worker = max((thread for thread in process["threads"] if thread["tid"] != process["pid"]),
                 key=lambda thread: thread["samples"])
    return {**worker, "time": worker["cpu_seconds"]}


def saved(slow, fast):
    return 1 - fast["time"] / slow["time"]


def compare(pairs, errors):
    """Cells for (true, measured) shares: both medians, and the worst error."""
    errors.extend(measured - true for true, measured in pairs)
    worst = max(errors[-len(pairs):], key=abs)
    return [f"{100 * statistics.median(side):.0f}" for side in zip(*pairs)] + [f"{100 * worst:+.0f}"]


def wait_cells(runs, errors):
    truths = [max(saved(run["large"], run["cached"]), 0) for run in runs]
    held = sum(run["large"]["wait_share_low"] - 0.005 <= true <= run["large"]["wait_share_high"] + 0.005
               for run, true in zip(runs, truths))
    return compare([(true, run["large"]["wait_share"]) for run, true in zip(runs, truths)], errors) + [
        f"{held} of {len(runs)}", f"{100 * max(run['cached']['wait_share'] for run in runs):.1f}"]


def predict(slow, fast):
    """As a finding does: the whole stall shrinks with the latency, until no wait is left."""
    stalled = slow["wait_share_high"] - slow["wait_share_error"]
    return min(slow["wait_share"], max(stalled, slow["wait_share"]) * (1 - fast["latency"] / slow["latency"]))


def gain_cells(runs, slow, fast, errors):
    return compare([(saved(run[slow], run[fast]), predict(run[slow], run[fast])) for run in runs], errors)


def print_row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_headings(headings):
    print()
    print_row(headings)
    print("|---|" + "--:|" * (len(headings) - 1))


def print_errors(figure, errors, limit):
    points = sorted(100 * abs(error) for error in errors)
    print(f"\n{figure}: {sum(error <= limit for error in points)} of {len(points)} runs within {limit} points;"
          f" median {statistics.median(points):.1f}, worst {points[-1]:.1f}")


WAIT_HEADINGS = ["True", "WAIT%", "Worst error", "Range holds it", "Small data, worst"]


def measure_loops():
    names = subprocess.check_output([f"{BUILD}/workloads/loops", "list"], text=True).split()
    laps = [{name: run_loop(name) for name in names} for _ in range(RUNS)]
    runs = {name: [lap[name] for lap in laps] for name in names}
    waits, huge, cached = [], [], []
    print_headings(["Loop"] + WAIT_HEADINGS)
    for name in names:
        print_row([f"`{name}`"] + wait_cells(runs[name], waits))
    print_errors("WAIT%", waits, 15)
    print_headings(["Loop", "Huge pages: saved", "Predicted", "Worst error", "In cache: saved", "Predicted", "Worst error"])
    for name in names:
        print_row([f"`{name}`"] + gain_cells(runs[name], "large", "huge", huge) + gain_cells(runs[name], "huge", "llc", cached))
    print_errors("Huge pages", huge, 10)
    print_errors("In cache", cached, 10)


def measure_programs():
    errors = []
    print_headings(["Program"] + WAIT_HEADINGS)
    for name, start in PROGRAMS.items():
        program = start()
        try:
            runs = [{"cached": run_program(program, False), "large": run_program(program, True)} for _ in range(RUNS)]
        finally:
            program.close()
        print_row([name] + wait_cells(runs, errors))
    print_row(["sysbench"] + wait_cells([{"cached": run_sysbench("16K"), "large": run_sysbench("256M")}
                                         for _ in range(RUNS)], errors))
    print_errors("WAIT%", errors, 15)


for part in sys.argv[3:] or ["loops", "programs"]:
    {"loops": measure_loops, "programs": measure_programs}[part]()
