"""Each of these needs a lab's process of its own."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from functools import partial

import psutil
import pytest

from tests.helpers.isolated import site_packages
from tests.helpers.lab import wait_until
from tests.runtime.bridge.conftest import make_bare_project

PRELUDE = "import os, signal, sys, threading, time, vendorbox\nthings = vendorbox.load('old', 'things')\n"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc, or needs Linux's signals")


@pytest.fixture
def start(bare_project):
    started = []

    def start(code, *, prelude=PRELUDE, project=bare_project, **variables):
        started.append(
            subprocess.Popen(
                [project.python, "-u", "-c", prelude + textwrap.dedent(code)],
                cwd=project.root,
                env=os.environ | variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                errors="replace",
                start_new_session=True,
                preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
            )
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def run(start):
    def run(code, *, status=0, **options):
        process = start(code, **options)
        out, errors = process.communicate(timeout=120)
        assert process.returncode == status, errors
        return errors if status else out

    return run


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("death", "fate"),
    [
        ("os.kill(os.getpid(), 9)", "was killed by SIGKILL"),
        ("ctypes.string_at(0)", "was killed by SIGSEGV"),
        ("os._exit(7)", "exited with status 7"),
        ("ctypes.PyDLL(None).fork() and os._exit(7) or time.sleep(600)", "exited with status 7"),
    ],
)
def test_a_dead_worker_raises_and_is_replaced(run, death, fate):
    printed = run(f"""
        evaluate = things.evaluate
        for attempt in range(2):
            try:
                evaluate({death!r})
            except vendorbox.BoxError as error:
                print(error)
        print(repr(evaluate), vendorbox.load("old", "things").echo("anew"))
    """)
    assert printed.count(f"the worker of box `old` {fate}") == printed.count("hint: ") == 2
    assert printed.endswith("<function of an ended process> anew\n")


def test_a_crash_shows_where_it_happened(run):
    assert 'things.py", line' in run("things.evaluate('ctypes.string_at(0)')", status=1)


def test_printing_and_reading_do_not_touch_the_protocol(run):
    assert run("print(repr(things.chatter()), things.echo(5))").endswith("out \n'' 5\n")


def test_ctrl_c_interrupts_the_call_and_spares_the_worker(start):
    lab = start("""
        counter = things.Counter(3)
        for attempt in range(2):
            try:
                things.call(lambda: things.sleep_after(things.evaluate("lambda: print('asleep')")))
            except KeyboardInterrupt:
                print(things.SETTING, counter.step().count)
    """)
    for count in (4, 5):
        assert lab.stdout.readline() == "asleep\n"
        os.killpg(lab.pid, signal.SIGINT)
        assert lab.stdout.readline() == f"interrupted {count}\n"
    assert lab.wait(60) == 0


@on_linux
def test_a_busy_worker_and_its_children_go_with_a_killed_lab(start, tmp_path):
    flag = tmp_path / "busy"
    lab = start(f"""
        print(things.pid(), vendorbox.load("old", "subprocess:Popen")(["sleep", "600"]).pid)
        things.hold_the_interpreter({str(flag)!r})
    """)
    pids = [int(pid) for pid in lab.stdout.readline().split()]
    wait_until(flag.exists)
    assert [has_ended(pid) for pid in pids] == [False, False]
    lab.kill()
    wait_until(lambda: all(map(has_ended, pids)))


def test_a_worker_ends_in_good_order_with_the_lab(run, tmp_path):
    log = tmp_path / "log"
    pid = run(
        f"""
        things.log = vendorbox.load("old", "io:open")({str(log)!r}, "w")
        things.log.write("kept")
        print(things.pid())
        """
    )
    assert has_ended(int(pid))
    assert log.read_text() == "kept"


def test_a_worker_outlives_the_thread_that_started_it(run):
    code = """
        import threading, vendorbox
        made = []
        thread = threading.Thread(target=lambda: made.append(vendorbox.load("old", "things:Counter")(8)))
        thread.start(), thread.join()
        print(made[0].count)
    """
    assert run(code, prelude="") == "8\n"


def test_a_forked_child_has_a_copy_of_the_worker(run):
    child, parent = run("""
        counter = things.Counter(1)
        go, ready = os.pipe()
        if os.fork() == 0:
            os.read(go, 1)
            print(counter.step().count, things.call(lambda: "back"), things.pid())
            sys.exit()
        counter.step(10)
        os.write(ready, b".")
        os.wait()
        print(counter.count, "back", things.pid())
    """).splitlines()
    assert (child.split()[:2], parent.split()[:2]) == (["2", "back"], ["11", "back"])
    assert child.split()[2] != parent.split()[2]


@on_linux
def test_the_copy_goes_with_the_child(start):
    lab = start("""
        if os.fork() == 0:
            print(things.pid())
            os.kill(os.getpid(), signal.SIGKILL)
        input()
        print(things.echo("still here"))
    """)
    pid = int(lab.stdout.readline())
    wait_until(lambda: not psutil.pid_exists(pid))
    assert lab.communicate("\n")[0] == "still here\n"


def test_a_spawned_child_gets_a_worker_of_its_own(run):
    code = """
        import multiprocessing, operator
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(operator.methodcaller("step", 2), [things.Counter(3)]).count)
    """
    assert run(code) == "5\n"


@on_linux
def test_nothing_has_a_name_or_an_address(start):
    lab = start("print(things.pid()); input()")
    for process in (psutil.Process(int(lab.stdout.readline())), psutil.Process(lab.pid)):
        sockets = process.net_connections("all")
        assert {(each.family.name, each.laddr) for each in sockets} == {("AF_UNIX", "")}
        targets = [os.readlink(entry.path) for entry in os.scandir(f"/proc/{process.pid}/fd")]
        assert {target for target in targets if target.startswith("/")} <= {
            "/dev/null",
            "/memfd:vendorbox (deleted)",
        }


def test_the_labs_path_does_not_leak(run, tmp_path):
    (tmp_path / "leaky.py").write_text("")
    code = 'import leaky; print(things.evaluate(\'__import__("importlib.util").util.find_spec("leaky")\'))'
    assert run(code, PYTHONPATH=str(tmp_path)) == "None\n"


def test_an_ordinary_box_does_not_load_the_bridge(run):
    code = "import sys, vendorbox; vendorbox.load('near', 'utils'); print([m for m in sys.modules if 'bridge' in m])"
    assert run(code, prelude="") == "[]\n"


def test_a_pickled_proxy_needs_its_box_to_be_isolated_still(run):
    errors = run("from vendorbox.runtime.bridge.proxies import unpickle; unpickle('near', b'')", status=1)
    assert "box `near` has no worker in this process" in errors


def test_the_names_that_stored_pickles_hold_stay(run):
    code = """
        import pickle
        for name in "proxies.unpickle records.unpickle exceptions._Origin errors.WorkerDied errors.CannotCross".split():
            pickle.loads(b"cvendorbox.runtime.bridge.%s\\n." % name.replace(".", "\\n").encode())
    """
    run(code, prelude="")


def test_in_its_own_environment_the_box_is_an_ordinary_one(bare_project):
    code = "import os, vendorbox; print(vendorbox.load('old', 'things').pid() == os.getpid())"
    assert subprocess.check_output([bare_project.box_python, "-c", code], cwd=bare_project.root) == b"True\n"


def test_a_broken_or_missing_environment_says_to_sync(run, tmp_path):
    project = make_bare_project(tmp_path)
    (site_packages(project.box_python) / "vendorbox-runtime.pth").unlink()
    errors = run("", project=project, status=1)
    assert "could not start: it exited with status 1\nhint: " in errors
    assert "vendorbox sync" in errors
    shutil.rmtree(project.box_python.parents[1])
    errors = run("import vendorbox; vendorbox.use('old')", prelude="", project=project, status=1)
    assert "BoxError: the environment of box `old` is missing" in errors
    assert errors.endswith("hint: run `vendorbox sync`\n")
