"""Usage: order.py PROGRAM ARGUMENT...

Runs an unstripped x86-64 program with a breakpoint on every function, and prints a linker pattern for each one that
was reached. A pattern leaves out the hashes, which change with the compiler and with every dependency.
"""

import collections
import ctypes
import os
import re
import signal
import subprocess
import sys

TRACE_ME, READ_REGISTER, WRITE_REGISTER, CONTINUE, DETACH, SET_OPTIONS = 0, 3, 6, 7, 17, 0x4200
FOLLOW_FORKS_THREADS_AND_EXEC, EXEC_EVENT, ANY_THREAD = 0x1E, 4, 0x40000000
INSTRUCTION_POINTER, BREAKPOINT = 16 * 8, b"\xcc"
# The kernel maps this much around a fault. A generic function that brings more in namesakes is better left alone.
WINDOW = 64 << 10

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes, ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


def functions(program):
    """The size and the pattern of the function at each address."""
    rows = [line.split() for line in subprocess.check_output(["nm", "-S", program], text=True).splitlines()]
    return {int(row[0], 16): (int(row[1], 16), pattern(row[3])) for row in rows if row[2:3] in (["t"], ["T"])}


def pattern(symbol):
    symbol = symbol.partition(".llvm.")[0]
    if symbol.startswith("_R"):
        return re.sub(r"Cs[0-9A-Za-z]{8,11}_", "Cs*_", symbol.partition(".")[0]) + "*"
    return re.sub(r"17h[0-9a-f]{16}E.*", "17h*", symbol)


def swap_byte(thread, address, byte):
    with open(f"/proc/{thread}/mem", "r+b", buffering=0) as memory:
        before = os.pread(memory.fileno(), 1, address)
        os.pwrite(memory.fileno(), byte, address)
    return before


def reached(command, addresses):
    first = os.fork()
    if first == 0:
        ptrace(TRACE_ME, 0, 0, 0)
        os.execv(command[0], command)
    os.waitpid(first, 0)
    with open(f"/proc/{first}/maps") as maps:
        base = int(maps.read().partition("-")[0], 16)
    original = {address: swap_byte(first, base + address, BREAKPOINT) for address in addresses}
    ptrace(SET_OPTIONS, first, 0, FOLLOW_FORKS_THREADS_AND_EXEC)
    ptrace(CONTINUE, first, 0, 0)
    found = set()
    while True:
        thread, status = os.waitpid(-1, ANY_THREAD)
        if not os.WIFSTOPPED(status):
            if thread == first:
                return found if status == 0 else sys.exit("the traced program failed")
            continue
        cause, event = os.WSTOPSIG(status), status >> 16
        if cause == signal.SIGTRAP and not event:
            address = ptrace(READ_REGISTER, thread, INSTRUCTION_POINTER, 0) - len(BREAKPOINT) - base
            found.add(address)
            swap_byte(thread, base + address, original[address])
            ptrace(WRITE_REGISTER, thread, INSTRUCTION_POINTER, base + address)
        passed_on = 0 if cause in (signal.SIGTRAP, signal.SIGSTOP) else cause
        ptrace(DETACH if event == EXEC_EVENT else CONTINUE, thread, 0, passed_on)


every = functions(sys.argv[1])
run = reached(sys.argv[1:], every)
worth = collections.Counter()
for address, (size, name) in every.items():
    worth[name] += WINDOW if address in run else -size
print(*sorted(+worth), sep="\n")
