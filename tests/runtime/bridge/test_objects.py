import argparse
import collections
import copy
import datetime
import decimal
import functools
import gc
import json
import os
import pathlib
import pickle
import random
import threading
import time
import traceback
import weakref

import pytest

import vendorbox
from tests.runtime.bridge.host import hosted

in_lab = hosted("bare")


def things():
    return vendorbox.load("old", "things")


@in_lab
def test_plain_data_crosses_by_value():
    for value in (
        *(None, True, 2**80, 0.1, 1j, "é\ud800", b"\0" * 3_000_000, bytearray(b"a"), ..., slice(1, None), range(3)),
        {"a": [1, (2, {3}, frozenset([4]))]},
        collections.OrderedDict(b=1, a=2),
        collections.defaultdict(list, a=[1]),
        collections.deque([1], 3),
        collections.Counter("aab"),
        argparse.Namespace(rate=0.1),
        pathlib.Path("/a/b"),
        datetime.datetime(2019, 11, 7, tzinfo=datetime.UTC),
        decimal.Decimal("0.1"),
        int,
    ):
        back = things().copied(value)
        assert (type(back), back) == (type(value), value)
        assert things().evaluate("'vendorbox' not in type(value).__module__", value=value)
    point = things().Point(1, y=2)
    assert (point, point.y, pickle.loads(pickle.dumps(point)).x) == ((1, 2), 2, 1)
    assert things().evaluate("type(point) is Point", point=point)
    own = collections.namedtuple("Own", "a")(1)
    assert type(things().echo(own)) is type(own)
    assert things().evaluate("time.gmtime(0)").tm_year == 1970


@in_lab
def test_shared_and_circular_containers_keep_their_shape():
    ring = [shared := collections.deque(), shared]
    ring.append(ring)
    back = things().copied(ring)
    assert back[0] is back[1] is not shared
    assert back[2] is back


@in_lab
def test_attributes_and_identity():
    module = things()
    counter = module.Counter(2)
    assert counter.step(by=3) is counter is module.echo(counter)
    counter.count += 1
    assert module.evaluate("counter.count", counter=counter) == 6
    del counter.count
    assert not hasattr(counter, "count")
    assert "step" in dir(counter)
    assert (counter.__doc__, type(counter).__name__) == ("Counts.", "Counter")
    assert "Counter object at" in repr(counter)
    assert module.Colour(1) is module.Colour.RED


@in_lab
def test_a_proxy_has_the_special_methods_of_its_original_and_no_others():
    module = things()
    counter = module.Counter(2)
    assert counter + 1 == module.Counter(3) != counter
    assert isinstance(counter, module.Counter)
    assert not isinstance(3, module.Counter)
    assert issubclass(module.Config, module.Config)
    assert not callable(counter)
    for wrong in (len, iter, lambda each: each + "a"):
        with pytest.raises(TypeError):
            wrong(counter)


@in_lab
def test_iteration_and_indexing():
    assert list(things().squares(4)) == [0, 1, 4, 9]
    config = things().Config(a=1)
    config["b"] = 2
    del config["a"]
    assert (len(config), "b" in config, config["b"], dict(config)) == (1, True, 2, {"b": 2})
    with pytest.raises(KeyError):
        config["a"]
    with pytest.raises(TypeError):
        hash(config)


@in_lab
def test_context_manager():
    log = []
    with things().swallowing(log.append) as value:
        raise KeyError("swallowed")
    assert (value, log) == ("inside", ["enter", "swallowed"])
    with pytest.raises(ZeroDivisionError), things().swallowing(log.append):
        raise ZeroDivisionError


@in_lab
def test_callbacks_nest_and_run_in_the_calling_thread():
    module = things()

    def descend(depth):
        return module.call(descend, depth - 1) + 1 if depth else threading.get_ident()

    assert descend(10) == threading.get_ident() + 10
    assert module.call_in_thread(lambda: module.echo("from a thread of the box's")) == "from a thread of the box's"


@in_lab
def test_objects_are_freed_with_their_proxies():
    module = things()
    gc.collect()
    before = module.count_alive()
    counters = [module.Counter().step().step() for _ in range(50)]
    assert module.count_alive() == before + 50
    del counters
    assert module.count_alive() == before

    def callback():
        pass

    module.call(callback)
    watcher = weakref.ref(callback)
    del callback
    module.echo(None)
    assert watcher() is None


@in_lab
def test_an_idle_lab_frees_too():
    freed = threading.Event()
    counter = things().Counter()
    things().evaluate("weakref.finalize(counter, tell)", counter=counter, tell=freed.set)
    del counter
    assert freed.wait(60)


@in_lab
def test_memory_is_flat_over_many_calls():
    module = things()
    make, blocks = module.Counter, lambda: (module.evaluate("sys.getallocatedblocks()"), len(gc.get_objects()))
    for _ in range(2):
        before = blocks()
        for _ in range(2000):
            module.call(lambda: make())
    assert all(after - first < 500 for after, first in zip(blocks(), before, strict=True))


@in_lab
def test_copies_and_pickles_are_made_in_the_worker():
    counter = things().Counter(4)
    for twin in (copy.copy(counter), copy.deepcopy([counter])[0], pickle.loads(pickle.dumps(counter))):
        assert twin == counter
        assert twin.step() != counter


@in_lab
def test_subclassing_is_refused():
    with pytest.raises(vendorbox.BoxError, match="cannot be subclassed"):

        class Mine(things().Counter):
            pass


@in_lab
def test_an_error_keeps_its_type_and_traceback():
    with pytest.raises(ValueError, match=r"^no good$") as caught:
        things().fail()
    assert type(caught.value) is ValueError
    assert 'things.py", line' in (text := "".join(traceback.format_exception(caught.value)))
    assert "raise evaluate(error)" in text
    with pytest.raises(FileNotFoundError, match="absent") as caught:
        things().evaluate("open('absent')")
    assert (caught.value.errno, caught.value.filename) == (2, "absent")
    with pytest.raises(UnicodeDecodeError, match="0xff"):
        things().evaluate("b'\\xff'.decode()")
    with pytest.raises(SystemExit) as caught:
        things().evaluate("sys.exit(3)")
    assert caught.value.code == 3
    with pytest.raises(json.JSONDecodeError, match="column 2"):
        things().parse("[")


@in_lab
def test_the_boxs_own_errors_can_be_caught_by_name():
    with pytest.raises(things().BadShape, match=r"^wanted 3$") as caught:
        things().fail("BadShape(2, wanted=3)")
    assert isinstance(caught.value, ValueError)
    assert (caught.value.args, caught.value.wanted) == ((2,), 3)
    assert str(pickle.loads(pickle.dumps(caught.value))) == "BadShape: wanted 3"
    assert str(things().BadShape(1, wanted=4)) == "wanted 4"


@in_lab
def test_a_callbacks_error_comes_home_as_itself():
    class Mine(Exception):
        pass

    def callback():
        raise error

    error = Mine()
    with pytest.raises(Mine) as caught:
        things().call(callback)
    assert caught.value is error


@in_lab
def test_a_value_that_cannot_cross_leaves_the_channel_usable():
    endless = collections.OrderedDict()
    endless["self"] = endless
    with pytest.raises(vendorbox.BoxError, match="OrderedDict that holds itself"):
        things().echo([time.time, endless])
    with pytest.raises(vendorbox.BoxError, match="nested too deeply"):
        things().echo(functools.reduce(lambda inner, _: [inner], range(100_000), []))
    assert things().echo(1) == 1


@in_lab
def test_the_worker_follows_the_working_directory():
    here = os.getcwd()
    try:
        os.chdir("near")
        assert things().evaluate("os.getcwd()") == os.getcwd()
    finally:
        os.chdir(here)


@in_lab
def test_random_numbers_are_one_stream():
    draw, results = "__import__('random').gauss(0, 1)", []
    for evaluate in (eval, things().evaluate):
        random.seed(3)
        results.append([each(draw) for each in (evaluate, eval, eval, evaluate, evaluate, eval)])
    assert results[0] == results[1]


@in_lab
def test_threads_call_at_once_and_get_their_own_answers():
    module, answers = things(), {}

    def work(number):
        numbers = [random.random() for _ in range(200)]
        answers[number] = module.meet(number), [module.Counter(each).count for each in numbers] == numbers

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert answers == {number: (number, True) for number in range(4)}


@in_lab
def test_a_fork_of_the_boxs_is_told_that_it_cannot_call_back():
    assert "num_workers=0" in things().call_in_fork(print)
    assert things().echo(1) == 1
