"""All that runs inside a lab's environment.

It runs on Python 3.7 and later, on the standard library alone. Start-up time counts here, so
`typing`, `pathlib` and `dataclasses` stay out of every module that `use` needs.
"""
