"""A box's code that needs no torch. Python 3.7 runs it."""

import collections
import contextlib
import copy
import ctypes
import enum
import json
import os
import sys
import threading
import time
import weakref

Point = collections.namedtuple("Point", "x y")
SETTING = 1
alive = weakref.WeakSet()


class Colour(enum.Enum):
    RED = 1


class Counter:
    """Counts."""

    def __init__(self, count=0):
        self.count = count
        alive.add(self)

    def step(self, by=1):
        self.count += by
        return self

    def __add__(self, other):
        return Counter(self.count + other) if isinstance(other, int) else NotImplemented

    def __eq__(self, other):
        return isinstance(other, Counter) and other.count == self.count

    __hash__ = object.__hash__


class Config(dict):
    pass


class BadShape(ValueError):
    def __init__(self, got, *, wanted):
        super().__init__(got)
        self.wanted = wanted

    def __str__(self):
        return f"wanted {self.wanted}"


def echo(value):
    return value


def copied(value):
    return copy.deepcopy(value)


def evaluate(expression, **names):
    return eval(expression, {**globals(), **names})


def count_alive():
    return len(alive)


def fail(error="ValueError('no good')"):
    raise evaluate(error)


def parse(text):
    return json.loads(text)


def squares(count):
    for number in range(count):
        yield number * number


@contextlib.contextmanager
def swallowing(log):
    log("enter")
    try:
        yield "inside"
    except KeyError as error:
        log(error.args[0])


def call(function, *arguments, **options):
    return function(*arguments, **options)


def call_in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def call_in_fork(function):
    reading, writing = os.pipe()
    if os.fork() == 0:
        try:
            function()
        except Exception as error:
            os.write(writing, str(error).encode())
        os._exit(0)
    os.close(writing)
    os.wait()
    return os.read(reading, 1000).decode()


meeting = threading.Barrier(4)


def meet(value):
    meeting.wait(60)
    return value


def pid():
    return os.getpid()


def sleep_after(announce):
    try:
        announce()
        time.sleep(600)
    finally:
        global SETTING
        SETTING = "interrupted"


def hold_the_interpreter(flag):
    with open(flag, "w"):
        pass
    ctypes.PyDLL(None).sleep(600)


def chatter():
    print("out " * 50_000)
    os.write(2, b"\x80\x04garbage\n")
    return sys.stdin.read()
