"""Programs that others wrote, each doing the same work on a little of its data and on all of it."""

import os
import subprocess
import tempfile
import time


def cpu_seconds(pid):
    tasks = f"/proc/{pid}/task"
    return sum(int(open(f"{tasks}/{tid}/schedstat").read().split()[0]) for tid in os.listdir(tasks)) / 1e9


class Program:
    """Reads commands from a pipe, and answers each with a line. One round takes about 0.1 s."""

    def __init__(self, command, setup=None):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.pid = self.process.pid
        if setup:
            self.ask(setup)

    def ask(self, command):
        print(command, file=self.process.stdin, flush=True)
        return self.process.stdout.readline()

    def close(self):
        self.process.kill()
        self.process.wait()


class PythonDict(Program):
    SCRIPT = """
import sys
table = {str(i): i for i in range(1 << 21)}
keys = list(table)
def look_up(mask, x):
    total = 0
    for _ in range(300000):
        x = (x * 1664525 + 1013904223) & 0xfffffff
        total += table[keys[x >> 7 & mask]]
    return x
x = 1
for line in sys.stdin:
    x = look_up(int(line), x)
    print(x, flush=True)
"""

    def __init__(self):
        super().__init__(["/usr/bin/python3", "-c", self.SCRIPT], "1")

    def round(self, large):
        self.ask((1 << 21) - 1 if large else 255)


class SqliteLookups(Program):
    ROWS = 2000000

    def __init__(self):
        super().__init__(["sqlite3", ":memory:"], "create table t(k integer primary key, n, v);"
                         f"insert into t select value, value, randomblob(100) from generate_series(1, {self.ROWS}); select 1;")

    def round(self, large):
        # The small case visits as many pages at random as a cache holds, down the same tree.
        rows, apart = (self.ROWS, 1) if large else (64, self.ROWS // 64)
        self.ask(f"select sum((select n from t where k = (random() & 0xffffffff) % {rows} * {apart} + value % 2))"
                 " from generate_series(1, 100000);")


class SqliteScan(SqliteLookups):
    def round(self, large):
        rows = self.ROWS if large else 1000
        self.ask(f"select sum((select sum(n) from t where k between value - value and {rows}))"
                 f" from generate_series(1, {self.ROWS // rows});")


class Redis(Program):
    KEYS = 2000000

    def __init__(self):
        self.folder = tempfile.TemporaryDirectory()
        self.socket = self.folder.name + "/socket"
        super().__init__(["redis-server", "--port", "0", "--unixsocket", self.socket, "--save", "",
                          "--enable-debug-command", "yes", "--logfile", "/dev/null"])
        while not os.path.exists(self.socket):
            time.sleep(0.05)
        self.benchmark(2 * self.KEYS, self.KEYS, "set", "key:__rand_int__", "x" * 64)

    def benchmark(self, requests, keys, *command):
        subprocess.run(["redis-benchmark", "-s", self.socket, "-c", "1", "-P", "500", "-n", str(requests),
                        "-r", str(keys), *command], stdout=subprocess.DEVNULL, check=True)

    def round(self, large):
        self.benchmark(200000, self.KEYS if large else 200, "get", "key:__rand_int__")


class Perl(Program):
    SCRIPT = """$| = 1; my %table; $table{$_} = $_ for 0 .. 2**21;
        while (my $keys = <STDIN>) { my $sum; $sum += $table{1e6 + int rand $keys} for 1 .. 500000; print "$sum\\n" }"""

    def __init__(self):
        super().__init__(["perl", "-e", self.SCRIPT], "1")

    def round(self, large):
        self.ask(1000000 if large else 200)


PROGRAMS = {"cpython": PythonDict, "sqlite3-lookups": SqliteLookups, "sqlite3-scan": SqliteScan, "redis": Redis,
            "perl": Perl}
