"""drive_screen.py SECONDS KEYS COMMAND...

Runs COMMAND on a terminal. Presses KEYS twice over, watches it for SECONDS, and prints the CPU
seconds that it used meanwhile and the longest wait, in milliseconds, for a key to change the screen.
"""
import fcntl
import os
import pty
import select
import signal
import struct
import sys
import termios
import time

seconds, keys, command = float(sys.argv[1]), sys.argv[2], sys.argv[3:]
pid, terminal = pty.fork()
if pid == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 43, 132, 0, 0))
    os.execvpe(command[0], command, {**os.environ, "TERM": "xterm-256color"})


def drain(duration):
    end = time.monotonic() + duration
    while select.select([terminal], [], [], max(0, end - time.monotonic()))[0]:
        os.read(terminal, 1 << 16)


def cpu_seconds():
    return time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid(3) makes it


drain(3)
longest = 0
for key in keys * 2:
    pressed = time.monotonic()
    os.write(terminal, key.encode())
    select.select([terminal], [], [], 5)
    longest = max(longest, time.monotonic() - pressed)
    drain(0.3)
drain(1)
before = cpu_seconds()
drain(seconds)
print(cpu_seconds() - before, 1000 * longest)
os.kill(pid, signal.SIGKILL)
