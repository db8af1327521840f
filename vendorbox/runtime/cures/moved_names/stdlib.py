"""Written by tests/runtime/cures/compare_releases.py.

It compared 3.7.16, 3.8.18 with 3.15.1.
"""

ROWS = """
base64.decodestring base64.decodebytes
base64.encodestring base64.encodebytes
collections.AsyncGenerator collections.abc.AsyncGenerator
collections.AsyncIterable collections.abc.AsyncIterable
collections.AsyncIterator collections.abc.AsyncIterator
collections.Awaitable collections.abc.Awaitable
collections.ByteString collections.abc.ByteString
collections.Callable collections.abc.Callable
collections.Collection collections.abc.Collection
collections.Container collections.abc.Container
collections.Coroutine collections.abc.Coroutine
collections.Generator collections.abc.Generator
collections.Hashable collections.abc.Hashable
collections.ItemsView collections.abc.ItemsView
collections.Iterable collections.abc.Iterable
collections.Iterator collections.abc.Iterator
collections.KeysView collections.abc.KeysView
collections.Mapping collections.abc.Mapping
collections.MappingView collections.abc.MappingView
collections.MutableMapping collections.abc.MutableMapping
collections.MutableSequence collections.abc.MutableSequence
collections.MutableSet collections.abc.MutableSet
collections.Reversible collections.abc.Reversible
collections.Sequence collections.abc.Sequence
collections.Set collections.abc.Set
collections.Sized collections.abc.Sized
collections.ValuesView collections.abc.ValuesView
configparser.SafeConfigParser configparser.ConfigParser
pipes shlex
sre_compile re._compiler
sre_constants re._constants
sre_parse re._parser
time.clock time.process_time
typing.io.BinaryIO typing.BinaryIO
typing.io.IO typing.IO
typing.io.TextIO typing.TextIO
typing.re.Match typing.Match
typing.re.Pattern typing.Pattern
"""
