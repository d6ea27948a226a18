"""Usage: order.py PROGRAM ARGUMENT...

Runs an unstripped x86-64 program with a breakpoint on every function, and prints a linker pattern for each one that
was reached, in three paragraphs: init's functions, the caller's, and stand-bys.

A pattern leaves out the hashes, which change with the compiler and with every dependency. A generic function keeps
them, or it would bring its namesakes along. Its pattern is a stand-by, for a build in which the hashes differ.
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
    """The size and the symbol of the function at each address."""
    rows = [line.split() for line in subprocess.check_output(["nm", "-S", program], text=True).splitlines()]
    return {int(row[0], 16): (int(row[1], 16), row[3]) for row in rows if row[2:3] in (["t"], ["T"])}


def exact(symbol):
    """Without the number that the compiler adds to keep local names apart."""
    return re.sub(r"(\.llvm)?\.\d+$", "", symbol) + "*"


def pattern(symbol):
    if symbol.startswith("_R"):
        return re.sub(r"Cs[0-9A-Za-z]{8,11}_", "Cs*_", symbol.partition(".")[0]) + "*"
    return re.sub(r"17h[0-9a-f]{16}E.*", "17h*", symbol)


def swap_byte(thread, address, byte):
    with open(f"/proc/{thread}/mem", "r+b", buffering=0) as memory:
        before = os.pread(memory.fileno(), 1, address)
        os.pwrite(memory.fileno(), byte, address)
    return before


def reached(command, addresses):
    """The addresses that the first thread reached, and those that any other did."""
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
    by_first, by_others = set(), set()
    while True:
        thread, status = os.waitpid(-1, ANY_THREAD)
        if not os.WIFSTOPPED(status):
            if thread == first:
                return (by_first, by_others) if status == 0 else sys.exit("the traced program failed")
            continue
        cause, event = os.WSTOPSIG(status), status >> 16
        if cause == signal.SIGTRAP and not event:
            address = ptrace(READ_REGISTER, thread, INSTRUCTION_POINTER, 0) - len(BREAKPOINT) - base
            (by_first if thread == first else by_others).add(address)
            swap_byte(thread, base + address, original[address])
            ptrace(WRITE_REGISTER, thread, INSTRUCTION_POINTER, base + address)
        passed_on = 0 if cause in (signal.SIGTRAP, signal.SIGSTOP) else cause
        ptrace(DETACH if event == EXEC_EVENT else CONTINUE, thread, 0, passed_on)


every = functions(sys.argv[1])
by_caller, by_init = reached(sys.argv[1:], every)
run = by_caller | by_init
worth, shared = collections.Counter(), set()
for address, (size, symbol) in every.items():
    worth[pattern(symbol)] += WINDOW if address in run else -size
    if address not in run:
        shared.add(pattern(symbol))


def lines(addresses):
    symbols = (every[address][1] for address in addresses)
    return {exact(symbol) if pattern(symbol) in shared else pattern(symbol) for symbol in symbols}


paragraphs = [lines(by_init), lines(by_caller) - lines(by_init), shared & set(+worth)]
print(*("\n".join(sorted(paragraph)) for paragraph in paragraphs), sep="\n\n")
