from tests.runtime.test_api import plain_python

OVERLAPPING = """
import threading, warnings
from vendorbox.runtime.quiet import QuietThread
shown = []
warnings.showwarning = lambda message, *_: shown.append(str(message))
entered, go_on = threading.Event(), threading.Event()
def work():
    with QuietThread():
        entered.set()
        go_on.wait()
        warnings.warn("in the other's")
other = threading.Thread(target=work)
other.start()
entered.wait()
warnings.warn("beside")
warnings.filterwarnings("ignore", "unwanted")
with QuietThread():
    go_on.set()
    other.join()
    warnings.warn("in its own")
warnings.warn("after")
warnings.warn("unwanted")
print(shown, [each for each in warnings.filters if isinstance(each[3], QuietThread)])
"""


def test_threads_that_overlap_hide_only_their_own_warnings(runtime_python, tmp_path):
    assert plain_python(runtime_python, tmp_path, "-c", OVERLAPPING) == "['beside', 'after'] []"
